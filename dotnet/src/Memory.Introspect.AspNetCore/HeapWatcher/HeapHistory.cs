namespace Memory.Introspect.AspNetCore;

/// <summary>The summaries of the latest captures, and which of them a new one is compared with.</summary>
internal sealed class HeapHistory : IDisposable
{
    private const int Kept = 4;

    private readonly List<(TimeSpan At, HeapSummary Summary)> _captures = [];

    public int Count => _captures.Count;

    public (TimeSpan At, HeapSummary Summary) Latest => _captures[^1];

    /// <summary>
    /// Indices of <paramref name="times"/>. Three captures tell a leak from a cache that fills, unless the last
    /// interval is much the shorter: then every leak seems to slow.
    /// </summary>
    public static int[] Choose(IReadOnlyList<TimeSpan> times, TimeSpan now)
    {
        int[] latestFirst = [.. Enumerable.Range(0, times.Count).Reverse()];
        var pairs = latestFirst.SkipLast(1).Where(it => now - times[it] >= (times[it] - times[it - 1]) * 0.75).Select(it => new[] { it - 1, it });
        return pairs.FirstOrDefault() ?? [.. latestFirst.Where(it => now - times[it] >= (now - times[0]) / 4).Take(1)];
    }

    /// <summary>The oldest first.</summary>
    public (TimeSpan At, HeapSummary Summary)[] SeriesFor(TimeSpan now) => Array.ConvertAll(Choose(_captures.ConvertAll(it => it.At), now), index => _captures[index]);

    public void Add(HeapSummary summary, TimeSpan at)
    {
        _captures.Add((at, summary));
        if (_captures.Count > Kept)
        {
            _captures[0].Summary.Dispose();
            _captures.RemoveAt(0);
        }
    }

    public void Dispose() => _captures.ForEach(it => it.Summary.Dispose());
}
