using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The totals of a heap by type, and its holders. It keeps no single objects, and can stand anywhere in a series of graphs.</summary>
/// <remarks>An object counts only for the holder that reached it first, so another may hold it too.</remarks>
public sealed class HeapSurvey : HeapSnapshot
{
    internal HeapSurvey(JobOutcome outcome, int? budgetInMB)
        : base(outcome, budgetInMB) => ObjectCount = outcome.Result.Number("objects");

    /// <summary>The number of live objects.</summary>
    public long ObjectCount { get; }

    /// <summary>Lists the types, each with its exact count and size.</summary>
    /// <exception cref="ObjectDisposedException">The survey has been disposed.</exception>
    public IReadOnlyList<HeapType> GetTypes() => Jobs.Run(
        Use("listTypes"), static outcome => outcome.Result.Field("types").ToList(static type => new HeapType(type)), CancellationToken.None);

    /// <inheritdoc cref="MemoryGraph.FindLeakSuspects"/>
    public LeakReport FindLeakSuspects(IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, CancellationToken cancellationToken = default) =>
        FindLeaks(earlier, options, cancellationToken);

    /// <inheritdoc cref="MemoryGraph.SaveHtml"/>
    public void SaveHtml(string path, IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, string? title = null, CancellationToken cancellationToken = default) =>
        _ = MakePage(Arguments.FullPath(path), earlier, options, title, cancellationToken);

    /// <summary>Writes a small file that <c>dotnet-introspect leaks</c> reads. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. Its usual extension is <c>.survey</c>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">The survey has been disposed.</exception>
    public void SaveToDisk(string path) => Save(path);

    /// <inheritdoc cref="MemoryGraph.SavePprof"/>
    public void SavePprof(string path) => Write("exportAllocations", path);
}
