namespace Memory.Introspect;

/// <summary>One object in a <see cref="MemoryGraph"/>. It is a view: its properties read from the graph, which must not be disposed.</summary>
public readonly struct HeapNode : IEquatable<HeapNode>
{
    private readonly MemoryGraph? _graph;

    internal HeapNode(MemoryGraph graph, int index)
    {
        _graph = graph;
        Index = index;
    }

    /// <summary>The object's place in <see cref="MemoryGraph.Nodes"/>.</summary>
    public int Index { get; }

    /// <summary>Where the object was at the time of the capture.</summary>
    public ulong Address => Graph.AddressOf(Index);

    /// <summary>The object's size in bytes, without what it refers to.</summary>
    public long Size => Graph.SizeOf(Index);

    /// <summary>The object's type.</summary>
    public HeapType Type => Graph.TypeOf(Index);

    /// <summary>The objects that this one keeps alive directly.</summary>
    public HeapNodeCollection References => Graph.ReferencesOf(Index);

    private MemoryGraph Graph => _graph ?? throw new InvalidOperationException("A default HeapNode belongs to no graph.");

    /// <summary>Whether both are the same object of the same graph.</summary>
    public static bool operator ==(HeapNode left, HeapNode right) => left.Equals(right);

    /// <summary>Whether they are different objects, or of different graphs.</summary>
    public static bool operator !=(HeapNode left, HeapNode right) => !left.Equals(right);

    /// <inheritdoc/>
    public bool Equals(HeapNode other) => _graph == other._graph && Index == other.Index;

    /// <inheritdoc/>
    public override bool Equals(object? obj) => obj is HeapNode other && Equals(other);

    /// <inheritdoc/>
    public override int GetHashCode() => Index;

    /// <summary>Returns the type and the address.</summary>
    public override string ToString() => _graph is null ? "" : $"{Type} at 0x{Address:x}";
}
