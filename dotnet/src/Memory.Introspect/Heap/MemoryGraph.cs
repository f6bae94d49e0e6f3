using System.Diagnostics.CodeAnalysis;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The objects of a managed heap and the references between them.</summary>
/// <remarks>The graph lives in native memory and is read a page at a time. It never changes, and any number of threads may read it.</remarks>
public sealed partial class MemoryGraph : HeapSnapshot
{
    private readonly bool _isOfThisProcess;
    private readonly Column<ulong> _addresses;
    private readonly Column<long> _sizes;
    private readonly Column<int> _typeIndices;
    private readonly Column<uint> _edgeEnds;
    private readonly Column<int> _edges;
    private readonly object _listGate = new();
    private IReadOnlyList<HeapType>? _types;
    private IReadOnlyList<HeapRoot>? _roots;

    internal MemoryGraph(JobOutcome outcome, int? budgetInMB, bool isOfThisProcess)
        : base(outcome, budgetInMB)
    {
        Json result = outcome.Result;
        long objects = result.Number("objects");
        if (objects > int.MaxValue)
        {
            Dispose();
            throw new MemoryIntrospectionException(MemoryIntrospectionErrorKind.TooLarge, $"A MemoryGraph cannot index {objects:N0} objects. Use dotnet-introspect for this heap.");
        }

        NodeIndexLimit = (int)objects;
        ReferenceCount = result.Number("references");
        _isOfThisProcess = isOfThisProcess;
        _addresses = new(Job, "address");
        _sizes = new(Job, "size");
        _typeIndices = new(Job, "type");
        _edgeEnds = new(Job, "edgeEnd");
        _edges = new(Job, "edges");
    }

    /// <summary>The number of objects. Node indices run from zero to one less than this.</summary>
    public int NodeIndexLimit { get; }

    /// <summary>The number of references between objects.</summary>
    public long ReferenceCount { get; }

    /// <summary>Every object, by its index.</summary>
    public HeapNodeCollection Nodes => new(this, null, NodeIndexLimit);

    /// <summary>The types, each with its count and size. They are copied to managed memory on first use.</summary>
    public IReadOnlyList<HeapType> Types => GetList(ref _types, "listTypes", "types", static (_, type) => new HeapType(type));

    /// <summary>What keeps objects alive from outside the heap. They are copied to managed memory on first use.</summary>
    public IReadOnlyList<HeapRoot> Roots => GetList(ref _roots, "listRoots", "roots", static (graph, root) => new HeapRoot(graph, root));

    /// <summary>Reads a <c>.gcdump</c> file, a <c>.nettrace</c> file that holds a heap walk or, on Linux, a dump whose runtime is installed.</summary>
    /// <param name="path">The file. A relative path starts at the current directory.</param>
    /// <param name="memoryBudgetInMB">As <see cref="MemoryIntrospectorOptions.MemoryBudgetInMB"/>.</param>
    /// <param name="cancellationToken">Ends the reading with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be read, is damaged, or needs more memory than the budget.</exception>
    public static MemoryGraph Load(string path, int? memoryBudgetInMB = null, CancellationToken cancellationToken = default) =>
        Jobs.Run(Request.ToLoad("loadGraph", path, memoryBudgetInMB), outcome => new MemoryGraph(outcome, memoryBudgetInMB, isOfThisProcess: false), cancellationToken);

    /// <summary>Checks that the graph has not been disposed. A graph is readable from the start, so this call is optional.</summary>
    /// <exception cref="ObjectDisposedException">The graph has been disposed.</exception>
    public void AllowReading() => Job.ThrowIfDisposed();

    /// <summary>Writes the graph as a <c>.gcdump</c> file. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, or the graph is too large for the format.</exception>
    /// <exception cref="ObjectDisposedException">The graph has been disposed.</exception>
    public void SaveToDisk(string path) => Save(path);

    /// <summary>Writes the live bytes that were allocated at each stack, as a pprof <c>inuse_space</c> profile.</summary>
    /// <param name="path">The file, in a folder that exists. Its usual extension is <c>.pb.gz</c>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, or this was not captured during <see cref="MemoryIntrospector.TrackAllocationsAsync"/>.</exception>
    /// <exception cref="ObjectDisposedException">This has been disposed.</exception>
    public void SavePprof(string path) => Write("exportAllocations", path);

    internal ulong AddressOf(int node) => _addresses[node];

    internal long SizeOf(int node) => _sizes[node];

    internal HeapType TypeOf(int node) => Types[_typeIndices[node]];

    internal HeapNodeCollection ReferencesOf(int node)
    {
        uint start = node == 0 ? 0 : _edgeEnds[node - 1];
        return new(this, start, checked((int)(_edgeEnds[node] - start)));
    }

    internal int TargetOf(long edge) => _edges[edge];

    private IReadOnlyList<T> GetList<T>([NotNull] ref IReadOnlyList<T>? cache, string request, string field, Func<MemoryGraph, Json, T> map)
    {
        Job.ThrowIfDisposed();
        if (cache is null)
        {
            lock (_listGate)
            {
                cache ??= FetchList(request, field, map);
            }
        }

        return cache;
    }

    // Apart from GetList, so that its closure is not allocated each time a node is asked for its type.
    private IReadOnlyList<T> FetchList<T>(string request, string field, Func<MemoryGraph, Json, T> map) =>
        Jobs.Run(new Request(request, null, Job), outcome => outcome.Result.Field(field).ToList(item => map(this, item)));
}
