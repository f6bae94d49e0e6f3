using System.Runtime;
using Memory.Introspect.Interop;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>
/// Cheap captures that raise no alarm and save no file. They give an alarm growth to show, and let suspects lapse.
/// One is due after the warm-up, each time that the process's age has doubled, and when growth may have stopped.
/// </summary>
internal sealed class HeapBaselines(MemoryIntrospector introspector, HeapWatcherOptions options, HeapHistory history, StandingSuspects suspects, WatcherMonitor monitor, ILogger logger)
{
    /// <summary>Without surveys a baseline is a walk, whose pause is short only for a small heap.</summary>
    private const long LargestWalkedBytes = 64 << 20;
    private const int MostWalks = 2;

    private readonly LeakOptions _anyGrowth = new() { MinGrowthObjects = 1, MinGrowthBytes = 1 };
    private bool _canSurvey = options.HeapCapture is not HeapCaptureMode.Walk;
    private bool _canJudge = true;
    private TimeSpan? _lastCapture;

    public void NoteCapture(TimeSpan now) => _lastCapture = now;

    public void Check(MemoryUsageResult reading, TimeSpan now, bool mayCapture, CancellationToken stopping)
    {
        bool isOld = now >= options.WarmUp && !(now < 2 * _lastCapture);
        if (mayCapture && (isOld || (suspects.MayHaveStopped && now - _lastCapture >= options.Cooldown)))
        {
            Scarcity.RequireMemory();
            NoteCapture(now);

            // What made surveys unsupported may have passed, and this is seldom enough to ask again.
            _canSurvey |= isOld && options.HeapCapture is not HeapCaptureMode.Walk;
            _canJudge = _canSurvey && TryTake(HeapForm.Survey, now, stopping);
            if (!_canSurvey && isOld && MayWalk(reading))
            {
                _ = TryTake(HeapForm.Graph, now, stopping);
            }
        }

        if (!(mayCapture && _canSurvey && _canJudge) && suspects.IsHeapFlat)
        {
            suspects.KeepOnly([]);
        }
    }

    private bool MayWalk(MemoryUsageResult reading) => options.HeapCapture is not HeapCaptureMode.Snapshot
        && history.Count < MostWalks && reading.GcHeapBytes <= LargestWalkedBytes && GCSettings.LatencyMode is not GCLatencyMode.NoGCRegion;

    private bool TryTake(HeapForm form, TimeSpan now, CancellationToken stopping)
    {
        try
        {
            using GraphOrSurveyResult result = introspector.CollectOwnHeap(form, stopping);
            HeapSnapshot heap = result.Heap ?? throw result.Exception!;
            monitor.BaselineTaken(result.Pause);
            monitor.HeapMeasured(result.ObjectCount, heap.TotalSize);
            if (suspects.Exist)
            {
                LeakReport grown = heap.FindLeaks([history.Latest.Summary], _anyGrowth, stopping);
                suspects.KeepOnly(grown.Concat(grown.Notes));
            }

            history.Add(heap.MakeSummary(stopping), now);
            logger.Baseline($"was taken by a {result.HeapCapture}");
            return true;
        }
        catch (MemoryIntrospectionException error) when (error.InnerException is null)
        {
            _canSurvey &= error.Kind is not MemoryIntrospectionErrorKind.Unsupported;
            logger.Baseline($"was not taken. {error.Message.TrimEnd('.')}");
            return false;
        }
    }
}
