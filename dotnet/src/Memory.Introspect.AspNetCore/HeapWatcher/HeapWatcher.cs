using System.Diagnostics;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>Reads memory at each interval and acts on the triggers. It has a thread of its own, since a sick process's pool may be starved.</summary>
internal sealed class HeapWatcher(IOptions<HeapWatcherOptions> settings, IHostEnvironment environment, WatcherMonitor monitor, ILogger<HeapWatcher> logger) : BackgroundService
{
    private string? _lastFailure;
    private string? _waitingReason;

    protected override Task ExecuteAsync(CancellationToken stoppingToken) =>
        Task.Factory.StartNew(() => Guarded(() => Watch(stoppingToken), stoppingToken), CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);

    private void Watch(CancellationToken stopping)
    {
        HeapWatcherOptions options = settings.Value;
        var introspector = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, MemoryBudgetInMB = options.MemoryBudgetInMB, HeapCapture = options.HeapCapture });
        string? directory = string.IsNullOrWhiteSpace(options.Directory) ? null : options.Directory;
        using var folder = new HeapFolder(directory ?? Path.Combine(Path.GetTempPath(), $"{environment.ApplicationName}-heap"), options.DiskQuotaBytes, monitor, logger);
        using var journal = new HeapJournal(folder, options, logger);
        using var investigator = new HeapInvestigator(introspector, options, folder, journal, monitor, logger);
        var triggers = new HeapTriggers(options);
        var clock = Stopwatch.StartNew();
        do
        {
            Guarded(Check, stopping);
        }
        while (!stopping.WaitHandle.WaitOne(options.CheckInterval));

        MemoryUsageResult Read()
        {
            MemoryUsageResult reading = introspector.MeasureMemoryAsync(Environment.ProcessId, stopping).GetAwaiter().GetResult();
            return reading.Success ? reading : throw reading.Exception;
        }

        void Check()
        {
            MemoryUsageResult reading = Read();
            monitor.MemoryRead(reading.ContainerUsedBytes ?? reading.ResidentBytes, reading.ContainerLimitBytes);
            journal.NoteReading(reading);
            if (triggers.Check(reading, clock.Elapsed, stopping) is not { } trigger)
            {
                return;
            }

            string? wait = trigger.WantsCapture ? journal.ReasonToWait() : null;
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
                journal.NoteCapture();
                investigator.Investigate(reading, stopping);
                triggers.MeasureGrowthFrom(Read());
            }
        }
    }

    /// <summary>An exception that left a background service would stop the host.</summary>
    private void Guarded(Action step, CancellationToken stopping)
    {
        try
        {
            step();
            _lastFailure = null;
        }
        catch (Exception error)
        {
            if (!stopping.IsCancellationRequested && error.Message != _lastFailure)
            {
                _lastFailure = error.Message;
                monitor.Failed(error.Message);
                logger.WatcherFailed(error.Message, error is MemoryIntrospectionException ? null : error);
            }
        }
    }
}
