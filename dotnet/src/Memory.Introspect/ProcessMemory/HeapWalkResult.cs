using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a heap walk that was streamed to a file.</summary>
public sealed class HeapWalkResult : CaptureResult, IDisposable
{
    internal HeapWalkResult(JobOutcome outcome)
        : base(outcome)
    {
        Pause = outcome.Pause;
        if (Success)
        {
            ObjectCount = outcome.Result.Number("objects");
            Types = outcome.Result.Field("types").ToList(static row => new TypeChange(row));
            Totals = new TypeTotals(outcome);
        }
    }

    /// <summary>The number of objects in the heap.</summary>
    public long ObjectCount { get; }

    /// <summary>The types by their growth since the baseline or, with none, by their size. The largest comes first.</summary>
    public IReadOnlyList<TypeChange> Types { get; } = [];

    /// <summary>The baseline for a later walk, or null without <see cref="CaptureResult.Success"/>. It has no root paths, so graphs cannot be compared with it.</summary>
    public HeapSnapshot? Totals { get; }

    /// <inheritdoc cref="MemoryGraphResult.Pause"/>
    public TimeSpan Pause { get; }

    /// <summary>Frees the native memory of <see cref="Totals"/>.</summary>
    public void Dispose() => Totals?.Dispose();

    private sealed class TypeTotals(JobOutcome outcome) : HeapSnapshot(outcome);
}
