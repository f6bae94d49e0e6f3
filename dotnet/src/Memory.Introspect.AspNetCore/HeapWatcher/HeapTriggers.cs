namespace Memory.Introspect.AspNetCore;

internal sealed record HeapTrigger(string Reason, bool IsOutsideGcHeap, bool WantsCapture);

/// <summary>Tells from a series of readings when to look closer.</summary>
internal sealed class HeapTriggers(HeapWatcherOptions options)
{
    private const int Slices = 6;

    private readonly TimeSpan _shareRest = TimeSpan.FromDays(1);
    private readonly IReadOnlyList<double> _shares = options.LimitShares ?? [0.5, 0.65, 0.8];
    private readonly Dictionary<double, TimeSpan> _sharesFiredAt = [];
    private readonly Floors _floors = new(options.GrowthWindow / Slices, Slices);
    private long? _threshold = options.ThresholdBytes;
    private MemoryUsageResult? _start;

    /// <summary>The watcher itself has met an <see cref="OutOfMemoryException"/>.</summary>
    public bool HasRunOut { get; set; }

    public HeapTrigger? Check(MemoryUsageResult reading, TimeSpan now, CancellationToken stopping)
    {
        _start ??= reading;
        _floors.Note(reading.GcHeapBytes + reading.OtherNativeBytes, now);
        if (HasRunOut)
        {
            return new HeapTrigger("The process ran out of memory or of threads", IsOutsideGcHeap: false, WantsCapture: true);
        }

        bool isOverThreshold = reading.GcHeapBytes >= _threshold;
        string? reason = isOverThreshold ? $"The GC heap passed {HeapLog.Size(_threshold!.Value)}" : ShareReason(reading, now) ?? GrowthReason();
        if (reason is null)
        {
            return null;
        }

        bool isAtGcLimit = MemoryLimit.Nearest(reading) is { IsOfGc: true } && DueShares(reading, now).Any();
        bool isOutside = !isAtGcLimit && Verdict.IsOutsideGcHeap(_start, reading, stopping);
        return new HeapTrigger(reason, isOutside, isOverThreshold || !isOutside);
    }

    /// <summary>One finding answers every trigger that holds at that moment.</summary>
    public void Disarm(MemoryUsageResult reading, TimeSpan now)
    {
        if (reading.GcHeapBytes >= _threshold)
        {
            _threshold = reading.GcHeapBytes + (reading.GcHeapBytes / 4);
        }

        foreach (double share in DueShares(reading, now).ToArray())
        {
            _sharesFiredAt[share] = now;
        }

        HasRunOut = false;
        _floors.Restart(now);
        _start = reading;
    }

    /// <summary>A capture collects garbage, so what follows it is the truer start.</summary>
    public void MeasureGrowthFrom(MemoryUsageResult reading) => _start = reading;

    private IEnumerable<double> DueShares(MemoryUsageResult reading, TimeSpan now) => _shares.Where(share =>
        MemoryLimit.Nearest(reading)?.Share >= share && !(_sharesFiredAt.TryGetValue(share, out TimeSpan at) && now - at < _shareRest));

    private string? ShareReason(MemoryUsageResult reading, TimeSpan now) => DueShares(reading, now).DefaultIfEmpty().Max() is > 0 and var share
        ? FormattableString.Invariant($"Memory passed {share * 100:0.#}% of {MemoryLimit.Nearest(reading)?.Name}")
        : null;

    private string? GrowthReason() => options.GrowthBytes is { } least && _floors.SteadyRise(least) is { } rise
        ? $"Memory grew steadily, by {HeapLog.Size(rise)} in {options.GrowthWindow}"
        : null;
}
