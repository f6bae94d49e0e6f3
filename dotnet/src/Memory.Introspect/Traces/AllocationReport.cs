using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>What a process allocated. The bytes are estimates, from a sample about every 100 KB.</summary>
public sealed class AllocationReport : TraceReport
{
    private AllocationReport(JobOutcome outcome)
        : base(outcome)
    {
        Json result = outcome.Result;
        Bytes = result.Number("bytes");
        SmallBytes = result.Number("smallBytes");
        LargeBytes = result.Number("largeBytes");
        PinnedBytes = result.Number("pinnedBytes");
        Types = result.Field("types").ToList(row => new AllocatedType(row));
        Methods = result.Field("methods").ToList(row => new AllocatingMethod(row));

        // Stacks share most of their frames.
        var names = new Dictionary<string, string>();
        string Shared(string name) => names.TryAdd(name, name) ? name : names[name];
        Stacks = result.Field("stacks").ToList(row => new AllocationStack(row, Shared));
    }

    /// <summary>The bytes allocated on all heaps.</summary>
    public long Bytes { get; }

    /// <summary>The bytes allocated on the small object heap.</summary>
    public long SmallBytes { get; }

    /// <summary>The bytes allocated on the large object heap.</summary>
    public long LargeBytes { get; }

    /// <summary>The bytes allocated on the pinned object heap.</summary>
    public long PinnedBytes { get; }

    /// <summary>A row for each type and heap, largest first.</summary>
    public IReadOnlyList<AllocatedType> Types { get; }

    /// <summary>A row for each method, largest first. For a page or an export, see <see cref="SamplingProfile.Allocations"/>.</summary>
    public IReadOnlyList<AllocatingMethod> Methods { get; }

    /// <summary>A row for each type, heap and call stack, largest first.</summary>
    public IReadOnlyList<AllocationStack> Stacks { get; }

    /// <summary>Reads the allocations in a <c>.nettrace</c> file.</summary>
    /// <exception cref="MemoryIntrospectionException">The file cannot be read, or is not a trace.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public static AllocationReport Load(string path, CancellationToken cancellationToken = default) => FromFile(path, Of, cancellationToken);

    internal static AllocationReport Of(JobOutcome trace, CancellationToken cancellationToken) =>
        FromTrace(trace, "reportAllocations", outcome => new AllocationReport(outcome), cancellationToken);
}
