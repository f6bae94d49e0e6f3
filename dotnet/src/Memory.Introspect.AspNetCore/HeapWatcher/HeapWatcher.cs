using System.Diagnostics;
using System.Runtime;
using Memory.Introspect.Interop;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>Reads memory at each interval and acts on the triggers.</summary>
internal sealed class HeapWatcher(IOptions<HeapWatcherOptions> settings, IConfiguration configuration, IHostEnvironment environment, WatcherMonitor monitor, ILogger<HeapWatcher> logger)
    : WatcherThread("mi-heap-watcher")
{
    private string? _waitingReason;

    protected override void Report(Exception error)
    {
        monitor.Failed(error.Message);
        logger.WatcherFailed(error.Message, error is MemoryIntrospectionException ? null : error);
    }

    private AllocationTracking Track(MemoryIntrospector introspector, CancellationToken stopping)
    {
        AllocationTracking tracking = introspector.TrackAllocationsAsync(Environment.ProcessId, stopping).GetAwaiter().GetResult();
        if (!tracking.IsSupported && !tracking.Cancelled)
        {
            logger.NotTracking(tracking.Exception?.Message ?? string.Join(" ", tracking.Warnings.Select(it => it.Message)));
        }

        return tracking;
    }

    protected override void Watch(CancellationToken stopping)
    {
        HeapWatcherOptions options = settings.Value;
        Guarded(() => Settings.Read<HeapWatcherOptions>(configuration, HeapWatcherExtensions.Section).Log(logger));
        var introspector = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, MemoryBudgetInMB = options.MemoryBudgetInMB, HeapCapture = options.HeapCapture });
        string? directory = string.IsNullOrWhiteSpace(options.Directory) ? null : options.Directory;
        using var folder = new HeapFolder(directory ?? Path.Combine(Path.GetTempPath(), $"{environment.ApplicationName}-heap"), options.DiskQuotaBytes, monitor, logger);
        using var journal = new HeapJournal(folder, options, logger);
        using AllocationTracking? tracking = options.TrackAllocations ? Track(introspector, stopping) : null;
        using var history = new HeapHistory();
        var suspects = new StandingSuspects(options.WarmUp / 2, monitor, logger);
        var baselines = new HeapBaselines(introspector, options, history, suspects, monitor, logger);
        var findings = new HeapFindings(options, history, suspects, journal, logger);
        using var investigator = new HeapInvestigator(introspector, options, folder, journal, history, findings, monitor, logger);
        var triggers = new HeapTriggers(options);
        var clock = Stopwatch.StartNew();
        Action check = Check;
        do
        {
            triggers.HasRunOut |= Guarded(check) is { } error && Scarcity.IsOutOfMemory(error);
        }
        while (Rest(options.CheckInterval));

        MemoryUsageResult Read()
        {
            MemoryUsageResult reading = introspector.MeasureMemoryAsync(Environment.ProcessId, stopping).GetAwaiter().GetResult();
            return reading.Success ? reading : throw reading.Exception;
        }

        void Check()
        {
            MemoryUsageResult reading = Read();
            MemoryLimit? limit = MemoryLimit.Nearest(reading);
            monitor.MemoryRead(limit?.UsedBytes ?? reading.ResidentBytes, limit?.LimitBytes);
            journal.NoteReading(reading);
            suspects.NoteReading(reading, clock.Elapsed);
            if (triggers.Check(reading, clock.Elapsed, stopping) is { } trigger)
            {
                Answer(trigger, reading);
            }

            baselines.Check(reading, clock.Elapsed, mayCapture: !journal.HasReachedDailyLimit, stopping);
        }

        void Answer(HeapTrigger trigger, MemoryUsageResult reading)
        {
            Scarcity.RequireMemory();
            string? wait = !trigger.WantsCapture ? null : journal.ReasonToWait()
                ?? (options.HeapCapture is not HeapCaptureMode.Snapshot && GCSettings.LatencyMode is GCLatencyMode.NoGCRegion ? "a walk would end the app's NoGCRegion" : null);
            if (wait is not null)
            {
                // The trigger stays armed, so the capture comes once it is allowed.
                if (_waitingReason != trigger.Reason)
                {
                    logger.CaptureWaits(trigger.Reason, HeapLog.Figures(reading), wait, journal.LastSuspect);
                }

                _waitingReason = trigger.Reason;
                return;
            }

            _waitingReason = null;
            triggers.Disarm(reading, clock.Elapsed);
            if (trigger.IsOutsideGcHeap)
            {
                logger.OutsideGcHeap(trigger.Reason, HeapLog.Figures(reading));
            }

            if (trigger.WantsCapture)
            {
                logger.Capturing(trigger.Reason, HeapLog.Figures(reading));
                Capture(reading);
                triggers.MeasureGrowthFrom(Read());
            }
        }

        void Capture(MemoryUsageResult reading)
        {
            try
            {
                journal.NoteCapture();
                baselines.NoteCapture(clock.Elapsed);
                investigator.Investigate(reading, clock.Elapsed, stopping);
                journal.NoteOutcome(hasRunOut: false);
            }
            catch (Exception error) when (Scarcity.IsOutOfMemory(error))
            {
                journal.NoteOutcome(hasRunOut: true);
                throw;
            }
        }
    }
}
