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

    public void Restart(TimeSpan now)
    {
        _ended.Clear();
        (_floor, _sliceStart) = (long.MaxValue, now);
    }
}
