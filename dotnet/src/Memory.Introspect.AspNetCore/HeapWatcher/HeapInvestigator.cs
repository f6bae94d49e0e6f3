using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Takes one capture, in the best form that fits in memory, and reports it.</summary>
internal sealed class HeapInvestigator(MemoryIntrospector introspector, HeapWatcherOptions options, HeapFolder folder, HeapJournal journal, WatcherMonitor monitor, ILogger logger) : IDisposable
{
    private const string Kind = "heap";
    private const int KeptSummaries = 3;
    private const int LoggedTypes = 5;

    private readonly TimeSpan _hookLimit = TimeSpan.FromMinutes(5);
    private readonly List<HeapSummary> _earlier = [];
    private readonly LeakOptions _leakOptions = new() { IgnoredIds = options.IgnoredSuspectIds };

    /// <summary>Set while the latest capture is a streamed one.</summary>
    private HeapWalkResult? _lastWalk;

    /// <summary>The use at which a graph did not fit. Trying again above it would only cost a second pause.</summary>
    private long _tooFullAt = long.MaxValue;

    public void Investigate(MemoryUsageResult reading, CancellationToken stopping)
    {
        HeapFolder.Capture files = folder.BeginCapture();
        if (options.HeapCapture is HeapCaptureMode.Snapshot)
        {
            // Streaming would cost the long pause that this mode was chosen to avoid.
            if (!TryGraph(files, stopping))
            {
                GiveUp("A snapshot does not fit, and the mode Snapshot allows no heap walk.", reading);
            }
        }
        else if (reading.ResidentBytes >= _tooFullAt || !TryGraph(files, stopping))
        {
            _tooFullAt = Math.Min(_tooFullAt, reading.ResidentBytes);
            Stream(files, reading, stopping);
        }

        if (files.Saved.Count > 0)
        {
            logger.FilesSaved(string.Join(", ", files.Saved));
            Ship(files.Saved, stopping);
        }

        folder.EndCapture(files);
    }

    public void Dispose()
    {
        _earlier.ForEach(summary => summary.Dispose());
        _lastWalk?.Dispose();
    }

    /// <summary>False if the graph or its analysis does not fit.</summary>
    private bool TryGraph(HeapFolder.Capture files, CancellationToken stopping)
    {
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId, stopping).GetAwaiter().GetResult();
        monitor.CaptureFinished(Kind, result.Success, result.Pause);
        try
        {
            Analyze(result.Success ? result.Graph : throw result.Exception, files, stopping);
            return true;
        }
        catch (MemoryIntrospectionException error) when (error is { InnerException: null, Kind: MemoryIntrospectionErrorKind.OverBudget or MemoryIntrospectionErrorKind.EventsLost or MemoryIntrospectionErrorKind.TooLarge })
        {
            logger.GraphDoesNotFit(error.Message);
            return false;
        }
    }

    private void Analyze(MemoryGraph graph, HeapFolder.Capture files, CancellationToken stopping)
    {
        Verdict verdict = graph.DrawVerdict(_earlier, _leakOptions, stopping);
        bool isRecent = verdict.Recent.Count > 0;
        IReadOnlyList<LeakSuspect> suspects = isRecent ? verdict.Recent : verdict.Leaks;
        List<HeapSummary> series = isRecent ? [_earlier[^1]] : [.. _earlier];
        HeapSummary summary = graph.Summarize(stopping);
        _earlier.Add(summary);
        _lastWalk?.Dispose();
        _lastWalk = null;
        monitor.HeapMeasured(graph.Nodes.Count, graph.TotalSize);
        monitor.SuspectsFound(suspects);
        Warn(verdict.Leaks.Warnings);
        foreach (LeakSuspect note in verdict.Leaks.Notes)
        {
            logger.CaptureWarned(HeapLog.Describe(note));
        }

        if (suspects is [var top, ..])
        {
            string description = HeapLog.Describe(top);
            journal.NoteSuspect(description);
            logger.Suspect(description, top.Id, top.Advice ?? "");
        }
        else
        {
            logger.NoSuspect(HeapLog.Size(graph.TotalSize), series.Count);
        }

        _ = files.TrySave(".gcdump", graph.SaveToDisk) && files.TrySave(".html", path => graph.SaveHtml(path, series, _leakOptions, null, stopping));
        if (_earlier.Count > KeptSummaries)
        {
            _earlier[0].Dispose();
            _earlier.RemoveAt(0);
        }
    }

    private void Stream(HeapFolder.Capture files, MemoryUsageResult reading, CancellationToken stopping)
    {
        HeapSnapshot? baseline = _lastWalk?.Totals ?? _earlier.LastOrDefault();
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
        Warn(walk.Warnings);
        TypeChange[] grown = [.. walk.Types.Where(type => type.BytesDelta > 0).Take(LoggedTypes)];
        IEnumerable<TypeChange> shown = grown.Length > 0 ? grown : walk.Types.OrderByDescending(type => type.TotalSize).Take(LoggedTypes);
        logger.TypesOfWalk(grown.Length > 0 ? "The types that grew" : "The largest types", string.Join("; ", shown.Select(HeapLog.Describe)));
        _lastWalk?.Dispose();
        _lastWalk = walk;
    }

    private void GiveUp(string why, MemoryUsageResult reading)
    {
        monitor.Failed(why);
        logger.NothingFits(why, HeapLog.Figures(reading), journal.LastSuspect);
    }

    private void Warn(IEnumerable<CaptureWarning> warnings)
    {
        foreach (CaptureWarning warning in warnings)
        {
            logger.CaptureWarned(warning.Message);
        }
    }

    private void Ship(IReadOnlyList<string> paths, CancellationToken stopping)
    {
        if (options.OnFilesSaved is not { } hook)
        {
            return;
        }

        using var limit = CancellationTokenSource.CreateLinkedTokenSource(stopping);
        CancellationToken token = limit.Token;
        (Task? shipping, Exception? thrown) = (null, null);

        // On another thread, so that a hook that blocks cannot hold the watcher for good. A task that fails takes memory to say so.
        Task calling = Task.Factory.StartNew(
            () =>
            {
                try
                {
                    shipping = hook([.. paths], token);
                }
                catch (Exception error)
                {
                    thrown = error;
                }
            },
            CancellationToken.None,
            TaskCreationOptions.LongRunning,
            TaskScheduler.Default);
        try
        {
            long start = Environment.TickCount64;
            int Left() => (int)Math.Max(0, _hookLimit.TotalMilliseconds - (Environment.TickCount64 - start));
            if (!calling.Wait(Left(), stopping) || shipping?.Wait(Left(), stopping) == false)
            {
                limit.Cancel();
                logger.HookFailed($"It did not end within {_hookLimit}.", null);
                return;
            }
        }
        catch (AggregateException error)
        {
            thrown = error.GetBaseException();
        }

        if (thrown is not null && !stopping.IsCancellationRequested)
        {
            logger.HookFailed(thrown.Message, thrown);
        }
    }
}
