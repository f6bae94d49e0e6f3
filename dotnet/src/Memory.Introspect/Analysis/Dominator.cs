using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>An object that alone keeps much of a heap alive.</summary>
public sealed class Dominator
{
    internal Dominator(MemoryGraph graph, Json dominator)
    {
        Node = new HeapNode(graph, (int)dominator.Number("node"));
        RetainedBytes = dominator.Number("retainedBytes");
        Path = dominator.Texts("path");
    }

    /// <summary>The object.</summary>
    public HeapNode Node { get; }

    /// <summary>Its size, with what it alone keeps alive.</summary>
    public long RetainedBytes { get; }

    /// <inheritdoc cref="RootPath.Path"/>
    public IReadOnlyList<string> Path { get; }

    /// <inheritdoc cref="RootPath.ToString"/>
    public override string ToString() => string.Join(" -> ", Path);
}
