using System.Diagnostics.Metrics;

namespace Memory.Introspect.AspNetCore;

/// <summary>Keeps what the watchers and endpoints last saw, for the health check and the metrics. Any thread may call it.</summary>
internal sealed class WatcherMonitor
{
    private readonly WatcherMetrics? _metrics;
    private volatile HeapTotals? _heap;
    private volatile MemoryReading? _memory;
    private volatile IReadOnlyList<LeakSuspect> _suspects = [];
    private volatile string? _failure;

    public WatcherMonitor(IMeterFactory? meters = null) => _metrics = meters is null ? null : new WatcherMetrics(meters, this);

    public HeapTotals? Heap => _heap;

    public MemoryReading? Memory => _memory;

    public IReadOnlyList<LeakSuspect> Suspects => _suspects;

    public string? Failure => _failure;

    /// <summary>
    /// Counts a capture. The kind is a metric label: <c>heap</c>, <c>cpu</c> or <c>dump</c>. A pause of zero
    /// means that none was measured. A success clears the last failure.
    /// </summary>
    public void CaptureFinished(string kind, bool success, TimeSpan pause)
    {
        if (success)
        {
            _failure = null;
        }

        _metrics?.CountCapture(kind, success, pause);
    }

    /// <summary>It writes no file, so it says nothing about a failure to do that.</summary>
    public void BaselineTaken(TimeSpan pause) => _metrics?.CountCapture("heap", success: true, pause);

    public void HeapMeasured(long objects, long bytes) => _heap = new HeapTotals(objects, bytes);

    /// <summary>Replaces the suspects, which come largest first. An empty list means that there are none.</summary>
    public void SuspectsFound(IReadOnlyList<LeakSuspect> suspects) => _suspects = suspects;

    public void MemoryRead(long usedBytes, long? limitBytes) => _memory = new MemoryReading(usedBytes, limitBytes);

    /// <summary>Notes that a watcher could not do its work, until the next capture that succeeds.</summary>
    public void Failed(string message) => _failure = message;

    internal sealed record HeapTotals(long Objects, long Bytes);

    internal sealed record MemoryReading(long UsedBytes, long? LimitBytes);
}
