using System.Collections;

namespace Memory.Introspect;

/// <summary>All nodes of a graph, or those that one node refers to. Indexing it and <c>foreach</c> allocate nothing.</summary>
public readonly struct HeapNodeCollection : IReadOnlyList<HeapNode>
{
    private readonly MemoryGraph _graph;

    // Null for the list of all nodes.
    private readonly uint? _firstEdge;

    internal HeapNodeCollection(MemoryGraph graph, uint? firstEdge, int count)
    {
        graph.AllowReading();
        _graph = graph;
        _firstEdge = firstEdge;
        Count = count;
    }

    /// <inheritdoc/>
    public int Count { get; }

    /// <inheritdoc/>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="index"/> is negative, or not less than <see cref="Count"/>.</exception>
    public HeapNode this[int index] => (uint)index < (uint)Count
        ? new HeapNode(_graph, _firstEdge is { } first ? _graph.TargetOf((long)first + index) : index)
        : throw Arguments.OutOfRange(nameof(index), index, $"must be at least 0 and less than {Count}");

    /// <summary>Returns an enumerator over the nodes.</summary>
    public Enumerator GetEnumerator() => new(this);

    IEnumerator<HeapNode> IEnumerable<HeapNode>.GetEnumerator() => GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>Steps through a <see cref="HeapNodeCollection"/>.</summary>
    public struct Enumerator : IEnumerator<HeapNode>
    {
        private readonly HeapNodeCollection _nodes;
        private int _next;

        internal Enumerator(HeapNodeCollection nodes) => _nodes = nodes;

        /// <inheritdoc/>
        public HeapNode Current { get; private set; }

        readonly object IEnumerator.Current => Current;

        /// <inheritdoc/>
        public bool MoveNext()
        {
            if (_next == _nodes.Count)
            {
                return false;
            }

            Current = _nodes[_next++];
            return true;
        }

        void IEnumerator.Reset() => _next = 0;

        readonly void IDisposable.Dispose()
        {
        }
    }
}
