using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>How much memory each object and type of a graph keeps alive: what a GC would free if it were gone.</summary>
public sealed class RetainedSizes
{
    private readonly MemoryGraph _graph;
    private readonly Column<long> _byNode;
    private readonly Dictionary<HeapType, long> _byType;
    private readonly string _text;

    internal RetainedSizes(MemoryGraph graph, IReadOnlyList<long> byType, JobOutcome report)
    {
        _graph = graph;
        _byNode = new(graph.Job, "retainedSize");
        _byType = graph.Types.Zip(byType).ToDictionary(pair => pair.First, pair => pair.Second);
        _text = report.ReadText();
        Dominators = report.Result.Field("dominators").ToList(dominator => new Dominator(graph, dominator));
        Warnings = report.Warnings;
    }

    /// <summary>Up to ten objects that retain most, the largest first.</summary>
    public IReadOnlyList<Dominator> Dominators { get; }

    /// <summary>What limits how far the sizes can be trusted. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    /// <summary>The size of an object in bytes, with what it alone keeps alive.</summary>
    /// <exception cref="ArgumentException">The object is of another graph.</exception>
    /// <exception cref="ObjectDisposedException">The graph has been disposed.</exception>
    public long Of(HeapNode node) => _byNode[_graph.IndexOf(node)];

    /// <summary>The bytes that the objects of a type retain. One that another of them retains counts once.</summary>
    /// <exception cref="ArgumentException">The type is of another graph.</exception>
    public long Of(HeapType type)
    {
        ArgumentNullException.ThrowIfNull(type);
        return _byType.TryGetValue(type, out long bytes) ? bytes : throw MemoryGraph.OfAnotherGraph(nameof(type));
    }

    /// <summary>Returns the largest types and the dominators, as <c>dotnet-introspect</c> prints them.</summary>
    public override string ToString() => _text;
}
