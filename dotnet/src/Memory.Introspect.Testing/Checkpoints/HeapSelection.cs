namespace Memory.Introspect.Testing;

/// <summary>Some of the objects of a <see cref="HeapCheckpoint"/> or, after <see cref="Since"/>, the change in them.</summary>
public sealed class HeapSelection
{
    private const int MostTypes = 3;

    private readonly HeapCheckpoint _checkpoint;
    private readonly HeapCheckpoint? _earlier;
    private readonly string _description;
    private readonly Func<CapturedType, bool> _selects;
    private (HeapType Type, Total Total)[]? _retained;

    internal HeapSelection(HeapCheckpoint checkpoint, string description, Func<CapturedType, bool> selects, HeapCheckpoint? earlier = null)
    {
        (_checkpoint, _description, _selects, _earlier) = (checkpoint, description, selects, earlier);
        (Count, Bytes) = Own.Aggregate((0L, 0L), (sum, row) => (sum.Item1 + row.Total.Count, sum.Item2 + row.Total.Bytes));
    }

    /// <summary>The number of objects.</summary>
    public long Count { get; }

    /// <summary>Their own size, without what they refer to.</summary>
    public long Bytes { get; }

    /// <summary>What a GC would free if all of them were gone: their own size, and all that nothing else keeps alive.</summary>
    /// <exception cref="ObjectDisposedException">A checkpoint was disposed before the first use.</exception>
    public long RetainedBytes => Retained.Sum(row => row.Total.Bytes);

    private IEnumerable<(HeapType Type, Total Total)> Own => Change(checkpoint => checkpoint.Own(_selects));

    private (HeapType Type, Total Total)[] Retained => _retained ??= [.. Change(checkpoint => checkpoint.Retained(_selects)).Where(row => row.Total.Bytes != 0)];

    /// <summary>How much each figure has risen since an earlier checkpoint. One that has fallen is negative.</summary>
    /// <param name="earlier">The checkpoint to compare with.</param>
    /// <exception cref="ArgumentException">It is not earlier.</exception>
    public HeapSelection Since(HeapCheckpoint earlier)
    {
        ArgumentNullException.ThrowIfNull(earlier);
        return earlier.Number < _checkpoint.Number
            ? new(_checkpoint, _description, _selects, earlier)
            : throw new ArgumentException("It was not taken before this checkpoint, so growth would not show.", nameof(earlier));
    }

    /// <summary>Requires that no figure is over its limit. After <see cref="Since"/>, a negative limit requires a fall.</summary>
    /// <param name="count">The limit on <see cref="Count"/>.</param>
    /// <param name="bytes">The limit on <see cref="Bytes"/>.</param>
    /// <param name="retainedBytes">The limit on <see cref="RetainedBytes"/>.</param>
    /// <exception cref="MemoryLeakException">One is over.</exception>
    /// <exception cref="ArgumentException">No limit is given.</exception>
    /// <exception cref="ObjectDisposedException">A checkpoint has been disposed.</exception>
    public void AssertAtMost(long? count = null, long? bytes = null, long? retainedBytes = null)
    {
        if ((count ?? bytes ?? retainedBytes) is null)
        {
            throw new ArgumentException("Give a limit, or the check could never fail.");
        }

        (long Figure, long? Limit, string Unit)[] figures =
            [(retainedBytes is null ? 0 : RetainedBytes, retainedBytes, "retained bytes"), (Count, count, "instances"), (Bytes, bytes, "bytes")];
        if (!Array.Exists(figures, row => row.Figure > row.Limit))
        {
            return;
        }

        var failure = new Failure(_checkpoint.Caller);
        foreach ((long figure, long? limit, string unit) in figures.Where(row => row.Figure > row.Limit))
        {
            failure.Line($"The objects {_description} {(_earlier is null ? "have" : "have gained")} {figure:N0} {unit}, over the limit of {limit:N0}.");
        }

        if (figures[0].Figure > retainedBytes)
        {
            failure.Contents(Retained);
        }

        foreach ((HeapType type, Total total) in Own.Where(row => row.Total.Count > 0).OrderByDescending(row => Count > count ? row.Total.Count : row.Total.Bytes).Take(MostTypes))
        {
            failure.Line($"  {total.Count:N0}{(_earlier is null ? "" : " more")} x {type}, {total.Bytes:N0} B");
            failure.Holders(_checkpoint.Graph, type, _earlier?.Graph, CancellationToken.None);
        }

        throw failure.Save(_checkpoint.Graph, _earlier is null ? null : (path, title) => _checkpoint.Graph.SaveHtml(path, [_earlier.Graph], null, title));
    }

    /// <summary>Returns what is selected, with its count and bytes.</summary>
    public override string ToString() => $"{Count:N0}{(_earlier is null ? "" : " more")} objects {_description}, {Bytes:N0} bytes";

    /// <summary>By type. One that is only in the earlier checkpoint has negative figures.</summary>
    private IEnumerable<(HeapType Type, Total Total)> Change(Func<HeapCheckpoint, IEnumerable<(HeapType Type, Total Total)>> rowsOf) =>
        from row in rowsOf(_checkpoint).Concat(_earlier is null ? [] : rowsOf(_earlier).Select(row => (row.Type, Total: new Total(-row.Total.Count, -row.Total.Bytes))))
        group row by (row.Type.TypeId, row.Type.Module) into alike
        select (alike.First().Type, new Total(alike.Sum(row => row.Total.Count), alike.Sum(row => row.Total.Bytes)));
}
