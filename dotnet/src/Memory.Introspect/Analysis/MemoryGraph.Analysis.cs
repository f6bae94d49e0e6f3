using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryGraph
{
    private const int TypesInText = 20;

    private IReadOnlyList<long>? _retainedByType;

    /// <summary>Works out how much memory each object and each type keeps alive, and which objects keep most.</summary>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The analysis needs more memory than the budget that the graph was captured or loaded with.</exception>
    /// <exception cref="ObjectDisposedException">A capture has been disposed.</exception>
    public RetainedSizes GetRetainedSizes(CancellationToken cancellationToken = default)
    {
        IReadOnlyList<long> byType = Prepare(cancellationToken);
        return Jobs.Run(Analysis("reportHeap", writer => writer.WriteNumber("top", TypesInText)), report => new RetainedSizes(this, byType, report), cancellationToken);
    }

    /// <summary>Compares this heap with an earlier one, type by type.</summary>
    /// <param name="baseline">The earlier graph, or its summary.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public HeapDiff CompareTo(HeapSnapshot baseline, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(baseline);
        return Analyze("reportHeap", null, [baseline], outcome => new HeapDiff(outcome), cancellationToken);
    }

    /// <summary>Keeps the little that a later graph is compared with, so that this one can be disposed.</summary>
    /// <inheritdoc cref="GetRetainedSizes" path="/param|/exception"/>
    public HeapSummary Summarize(CancellationToken cancellationToken = default) => MakeSummary(cancellationToken);

    internal static ArgumentException OfAnotherGraph(string name) => new($"The {name} is not of this graph.", name);

    internal int IndexOf(HeapNode node) => node == new HeapNode(this, node.Index) ? node.Index : throw OfAnotherGraph(nameof(node));

    private T Analyze<T>(string name, Action<Request>? writeFields, HeapSnapshot[] earlier, Func<JobOutcome, T> map, CancellationToken cancellationToken)
    {
        _ = Prepare(cancellationToken);
        return Jobs.Run(Analysis(name, writeFields, earlier), map, cancellationToken);
    }

    // Any analysis would build what the graph caches, but only this request tells its size.
    private IReadOnlyList<long> Prepare(CancellationToken cancellationToken) => _retainedByType ??= Jobs.Run(
        Analysis("retainedSizes", null), outcome => NoteCache(outcome).Result.Field("byType").ToList(static bytes => bytes.AsInt64()), cancellationToken);

    private JobOutcome NoteCache(JobOutcome outcome)
    {
        Job.AddMemoryPressure(outcome.Result.Number("cachedBytes"));
        return outcome;
    }
}
