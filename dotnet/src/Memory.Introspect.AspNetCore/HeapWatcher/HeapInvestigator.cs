using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Takes an alarm's capture, in the best form that fits in memory: a graph, a survey or a streamed walk.</summary>
internal sealed class HeapInvestigator(MemoryIntrospector introspector, HeapWatcherOptions options, HeapFolder folder, HeapJournal journal, HeapHistory history, HeapFindings findings, WatcherMonitor monitor, ILogger logger) : IDisposable
{
    private const string Kind = "heap";

    /// <summary>A collection can spoil a survey, and is soon over.</summary>
    private const int MoreSurveys = 3, SurveyRestMs = 1000;

    /// <summary>Set while the latest alarm's capture is a streamed one.</summary>
    private HeapWalkResult? _lastWalk;

    /// <summary>The use at which a graph did not fit. Trying again above it would only cost a second pause.</summary>
    private long _tooFullAt = long.MaxValue;

    public void Investigate(MemoryUsageResult reading, TimeSpan now, CancellationToken stopping)
    {
        HeapFolder.Capture files = folder.BeginCapture();
        if (!TryGraphOrSurvey(reading, now, files, stopping, out MemoryIntrospectionException? failure))
        {
            // Streaming would cost the long pause that this mode was chosen to avoid.
            if (options.HeapCapture is HeapCaptureMode.Snapshot)
            {
                GiveUp($"{failure?.Message} The mode Snapshot allows no heap walk.".TrimStart(), reading);
            }
            else
            {
                if (failure is not null)
                {
                    logger.GraphDoesNotFit(failure.Message);
                }

                Stream(files, reading, stopping);
            }
        }

        if (files.Saved.Count > 0)
        {
            logger.FilesSaved(string.Join(", ", files.Saved));
            if (options.OnFilesSaved is { } hook)
            {
                SavedFilesHook.Run(hook, files.Saved, logger, stopping);
            }
        }

        folder.EndCapture(files);
    }

    public void Dispose() => _lastWalk?.Dispose();

    /// <summary>Whether one was reported. There is no failure if neither was worth a try.</summary>
    private bool TryGraphOrSurvey(MemoryUsageResult reading, TimeSpan now, HeapFolder.Capture files, CancellationToken stopping, out MemoryIntrospectionException? failure)
    {
        bool wasTooFull = reading.ResidentBytes >= _tooFullAt;
        failure = wasTooFull ? null : TryForm(HeapForm.WhicheverFits, now, files, stopping);
        if (!wasTooFull && failure is null)
        {
            return true;
        }

        _tooFullAt = failure?.Kind is MemoryIntrospectionErrorKind.Timeout or MemoryIntrospectionErrorKind.Inconsistent ? _tooFullAt : Math.Min(_tooFullAt, reading.ResidentBytes);
        for (int survey = 0; survey < MoreSurveys && options.HeapCapture is not HeapCaptureMode.Walk; survey++)
        {
            _ = stopping.WaitHandle.WaitOne(survey * SurveyRestMs);
            MemoryIntrospectionException? next = TryForm(HeapForm.Survey, now, files, stopping);
            if (next is null)
            {
                return true;
            }

            if (next.Kind is MemoryIntrospectionErrorKind.Unsupported)
            {
                break;
            }

            failure = next;
        }

        return false;
    }

    /// <summary>Returns a failure after which another form may do, or null.</summary>
    private MemoryIntrospectionException? TryForm(HeapForm form, TimeSpan now, HeapFolder.Capture files, CancellationToken stopping)
    {
        using GraphOrSurveyResult result = introspector.CollectOwnHeap(form, stopping);
        monitor.CaptureFinished(Kind, result.Success, result.Pause);
        try
        {
            HeapSnapshot heap = result.Heap ?? throw result.Exception!;
            monitor.HeapMeasured(result.ObjectCount, heap.TotalSize);
            findings.Report(heap, now, files, stopping);
            _lastWalk?.Dispose();
            _lastWalk = null;
            return null;
        }
        catch (MemoryIntrospectionException error) when (error.InnerException is null && error.Kind switch
        {
            MemoryIntrospectionErrorKind.OverBudget or MemoryIntrospectionErrorKind.EventsLost or MemoryIntrospectionErrorKind.TooLarge => true,
            MemoryIntrospectionErrorKind.Timeout or MemoryIntrospectionErrorKind.Inconsistent => options.HeapCapture is not HeapCaptureMode.Walk,
            MemoryIntrospectionErrorKind.Unsupported => form is HeapForm.Survey,
            _ => false,
        })
        {
            logger.TryFailed(error.Message);
            return error;
        }
    }

    private void Stream(HeapFolder.Capture files, MemoryUsageResult reading, CancellationToken stopping)
    {
        HeapSnapshot? baseline = _lastWalk?.Totals ?? (history.Count > 0 ? history.Latest.Summary : null);
        HeapWalkResult? walk = null;
        string why = "The folder cannot be written.";
        _ = files.TrySave(".nettrace", path =>
        {
            walk = introspector.SaveHeapWalkAsync(Environment.ProcessId, path, baseline, options.DiskQuotaBytes, stopping).GetAwaiter().GetResult();
            monitor.CaptureFinished(Kind, walk.Success, walk.Pause);
            why = walk.Exception?.Message ?? why;
        });
        stopping.ThrowIfCancellationRequested();
        if (walk?.Exception is { InnerException: OutOfMemoryException } starved)
        {
            throw starved;
        }

        if (walk is not { Totals: { } totals })
        {
            GiveUp(why, reading);
            return;
        }

        monitor.HeapMeasured(walk.ObjectCount, totals.TotalSize);
        walk.Warnings.Select(it => it.Message).ToList().ForEach(logger.CaptureWarned);
        TypeChange[] grown = [.. walk.Types.Where(type => type.BytesDelta > 0).Take(HeapLog.MostLines)];
        IEnumerable<TypeChange> shown = grown.Length > 0 ? grown : walk.Types.OrderByDescending(type => type.TotalSize).Take(HeapLog.MostLines);
        logger.TypesOfWalk(grown.Length > 0 ? "The types that grew" : "The largest types", string.Join("; ", shown.Select(HeapLog.Describe)));
        _lastWalk?.Dispose();
        _lastWalk = walk;
    }

    private void GiveUp(string why, MemoryUsageResult reading)
    {
        monitor.Failed(why);
        logger.NothingFits(why, HeapLog.Figures(reading), journal.LastSuspect);
    }
}
