namespace Memory.Introspect;

public sealed partial class MemoryGraph
{
    /// <summary>Names the holders that have an outsized share of this heap or, given earlier captures, what grew from each one to the next.</summary>
    /// <param name="earlier">Graphs, summaries or surveys of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public LeakReport FindLeakSuspects(IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, CancellationToken cancellationToken = default) =>
        FindLeaks(earlier, options, cancellationToken);

    /// <summary>Writes one self-contained page with the suspects, retained memory and types. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <param name="earlier">Graphs, summaries or surveys of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, or the analysis needs more memory than the graph's budget.</exception>
    /// <exception cref="ObjectDisposedException">A capture has been disposed.</exception>
    public void SaveHtml(string path, IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, string? title = null, CancellationToken cancellationToken = default) =>
        _ = MakePage(Arguments.FullPath(path), earlier, options, title, cancellationToken);

    /// <summary>Returns the page that <see cref="SaveHtml"/> writes.</summary>
    /// <param name="earlier">Graphs, summaries or surveys of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public string ToHtml(IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, string? title = null, CancellationToken cancellationToken = default) =>
        MakePage(null, earlier, options, title, cancellationToken);

    internal override string MakePage(string? path, IEnumerable<HeapSnapshot>? earlier, LeakOptions? options, string? title, CancellationToken cancellationToken)
    {
        _ = Prepare(cancellationToken);
        return base.MakePage(path, earlier, options, title, cancellationToken);
    }
}
