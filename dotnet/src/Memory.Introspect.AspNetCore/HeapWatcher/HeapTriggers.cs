namespace Memory.Introspect.AspNetCore;

internal sealed record HeapTrigger(string Reason, bool IsOutsideGcHeap, bool WantsCapture);

/// <summary>Tells from a series of readings when to look closer.</summary>
internal sealed class HeapTriggers(HeapWatcherOptions options)
{
    private const int Slices = 6;

    private readonly TimeSpan _shareRest = TimeSpan.FromDays(1);
    private readonly IReadOnlyList<double> _shares = options.LimitShares ?? [0.5, 0.65, 0.8];
    private readonly Dictionary<double, TimeSpan> _sharesFiredAt = [];

    /// <summary>The lowest use in each slice of the window. Garbage moves the peaks, but only a leak lifts these.</summary>
    private readonly List<long> _floors = [];
    private long _floor = long.MaxValue;
    private TimeSpan _sliceStart;
    private long? _threshold = options.ThresholdBytes;
    private MemoryUsageResult? _baseline;

    /// <summary>The watcher itself has met an <see cref="OutOfMemoryException"/>.</summary>
    public bool HasRunOut { get; set; }

    public HeapTrigger? Check(MemoryUsageResult reading, TimeSpan now, CancellationToken stopping)
    {
        _baseline ??= reading;
        NoteFloor(reading.GcHeapBytes + reading.OtherNativeBytes, now);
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
        bool isOutside = !isAtGcLimit && Verdict.IsOutsideGcHeap(_baseline, reading, stopping);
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
        _floors.Clear();
        (_floor, _sliceStart, _baseline) = (long.MaxValue, now, reading);
    }

    /// <summary>A capture collects garbage, so what follows it is the truer start.</summary>
    public void MeasureGrowthFrom(MemoryUsageResult reading) => _baseline = reading;

    private IEnumerable<double> DueShares(MemoryUsageResult reading, TimeSpan now) => _shares.Where(share =>
        MemoryLimit.Nearest(reading)?.Share >= share && !(_sharesFiredAt.TryGetValue(share, out TimeSpan at) && now - at < _shareRest));

    private string? ShareReason(MemoryUsageResult reading, TimeSpan now) => DueShares(reading, now).DefaultIfEmpty().Max() is > 0 and var share
        ? FormattableString.Invariant($"Memory passed {share * 100:0.#}% of {MemoryLimit.Nearest(reading)?.Name}")
        : null;

    private void NoteFloor(long used, TimeSpan now)
    {
        _floor = Math.Min(_floor, used);
        if (now - _sliceStart >= options.GrowthWindow / Slices)
        {
            _floors.Add(_floor);
            _floors.RemoveRange(0, Math.Max(0, _floors.Count - Slices));
            (_floor, _sliceStart) = (long.MaxValue, now);
        }
    }

    private string? GrowthReason()
    {
        if (_floors.Count < Slices || !(_floors[^1] - _floors[0] >= options.GrowthBytes))
        {
            return null;
        }

        // One jump with a creep around it is a warm-up, so every slice has to bring a part of the rise.
        long leastStep = Math.Max(1, options.GrowthBytes.Value / (4 * Slices));
        return _floors.Zip(_floors.Skip(1)).All(pair => pair.Second - pair.First >= leastStep)
            ? $"Memory grew steadily, by {HeapLog.Size(_floors[^1] - _floors[0])} in {options.GrowthWindow}"
            : null;
    }
}
