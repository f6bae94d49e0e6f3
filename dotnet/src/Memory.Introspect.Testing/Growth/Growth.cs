namespace Memory.Introspect.Testing;

/// <summary>Something that has grown through the rounds of a check.</summary>
/// <param name="Series">Its size after each round that is compared.</param>
/// <param name="IsDoubtful">Whether it fills an array of a fixed length, or has grown only in leaps.</param>
/// <param name="IsLarge">Whether further rounds could harm the process.</param>
/// <param name="Describe">Adds its lines to a message.</param>
internal sealed record Growth(IReadOnlyList<long> Series, bool IsDoubtful, bool IsLarge, Action<Failure> Describe)
{
    /// <summary>A leak on one random call in 20 keeps more of its pace than this, 199 times in 200. Growth by the square root keeps 0.52.</summary>
    private const double LeastPace = 0.6;

    private const long LargeBytes = 64 << 20;
    private const int LargeCount = 200;

    /// <summary>The runtime starts and ends a few threads of its own, and so does a capture.</summary>
    private const int LeastCount = 5;

    /// <summary>Null for a pool, for garbage, and for what gained less than a byte in each of the last <paramref name="judged"/> calls.</summary>
    internal static Growth? Of(LeakSuspect suspect, double calls, long judged)
    {
        if (suspect.NoteKind is not (null or "slowing" or "filling" or "resized"))
        {
            return null;
        }

        // The same objects may be added to slots that were spare.
        long[] series = [.. suspect.Series.Select(total => Math.Max(total.Bytes - suspect.Series[0].Bytes, IntPtr.Size * (total.Count - suspect.Series[0].Count)))];
        return judged < calls && series[^1] - series[^2] < judged ? null : new(series, suspect.NoteKind is "filling" or "resized", suspect.BytesDelta >= LargeBytes, failure =>
        {
            string items = suspect.CountDelta / calls >= 0.01 ? FormattableString.Invariant($"+{suspect.CountDelta / calls:0.0#} {suspect.DisplayName},") : suspect.DisplayName;
            failure.Line($"  {items} +{suspect.BytesDelta / calls:N0} B a call, held by {HolderOf(failure.FromTheTest(suspect.Path))} (id {suspect.Id})");
            failure.Path(failure.FromTheTest(suspect.Outline), suspect.Advice);
            foreach (IReadOnlyList<string> path in suspect.AlsoHeldBy)
            {
                failure.Path(failure.FromTheTest(path), null, "also held by ");
            }

            if (suspect is { NoteKind: null, Detail: { } detail })
            {
                failure.Line($"    {detail}");
            }
        });
    }

    internal static Growth? OfCount(string id, IReadOnlyList<long> series, double calls) =>
        series[^1] - series[0] is var gain && gain >= LeastCount && series.Zip(series.Skip(1)).All(pair => pair.Second > pair.First)
            ? new(series, false, gain >= LargeCount, failure => failure.Line($"  +{gain / calls:0.0#} {id} a call (id {id})"))
            : null;

    /// <summary>The limit holds for the last <paramref name="judged"/> calls, which began at <paramref name="from"/> bytes.</summary>
    internal static Growth? OfNative(IReadOnlyList<long> series, long from, double judged, long limit) =>
        (series[^1] - from) / judged is var each && each > limit
            ? new(series, false, series[^1] >= LargeBytes, failure => failure.Line($"  +{each:N0} B of native memory a call, over MaxNativeBytesPerCall ({limit:N0})"))
            : null;

    /// <summary><paramref name="calls"/> are those made up to each of <see cref="Series"/>.</summary>
    internal bool KeepsItsPace(IReadOnlyList<long> calls) =>
        (double)(Series[^1] - Series[^2]) / (calls[^1] - calls[^2]) >= LeastPace * (Series[^2] - Series[0]) / (calls[^2] - calls[0]);

    /// <summary>A static or a variable that is near, or else the last steps: a far root says little.</summary>
    private static string HolderOf(IReadOnlyList<string> path) =>
        path.Count == 1 || (path.Count <= 4 && (path[0].Contains("static ", StringComparison.Ordinal) || path[0].StartsWith(Failure.TestsVariable, StringComparison.Ordinal)))
            ? path[0]
            : string.Join(" -> ", path.SkipLast(1).TakeLast(2)).Replace("singleton ", "", StringComparison.Ordinal);
}
