namespace Memory.Introspect.AspNetCore;

/// <summary>The lowest use in each of the latest slices of time. Garbage moves the peaks, but only a leak keeps lifting these.</summary>
internal sealed class Floors(TimeSpan slice, int count)
{
    private readonly List<long> _ended = [];
    private long _floor = long.MaxValue;
    private TimeSpan _sliceStart;

    /// <summary>The oldest first.</summary>
    public IReadOnlyList<long> Ended => _ended;

    public void Note(long used, TimeSpan now)
    {
        _floor = Math.Min(_floor, used);
        if (now - _sliceStart >= slice)
        {
            _ended.Add(_floor);
            _ended.RemoveRange(0, Math.Max(0, _ended.Count - count));
            (_floor, _sliceStart) = (long.MaxValue, now);
        }
    }

    /// <summary>The rise over all slices, if it is that large and at least half of them brought a part. A jump or two is a warm-up.</summary>
    public long? SteadyRise(long leastBytes)
    {
        if (_ended.Count < count)
        {
            return null;
        }

        // What a later collection freed was garbage: a slice can pass with none, or with only young ones.
        long[] kept = [.. _ended.Select((_, index) => _ended.Skip(index).Min())];
        long rise = kept[^1] - kept[0], leastStep = Math.Max(1, leastBytes / (2 * count));
        return rise >= leastBytes && kept.Zip(kept.Skip(1)).Count(pair => pair.Second - pair.First >= leastStep) >= count / 2 ? rise : null;
    }

    public void Restart(TimeSpan now)
    {
        _ended.Clear();
        (_floor, _sliceStart) = (long.MaxValue, now);
    }
}
