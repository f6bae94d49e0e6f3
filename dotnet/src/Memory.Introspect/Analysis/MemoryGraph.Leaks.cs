using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryGraph
{
    /// <summary>Names the holders that have an outsized share of this heap or, given earlier captures, what grew from each one to the next.</summary>
    /// <param name="earlier">Graphs or summaries of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public LeakReport FindLeakSuspects(IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, CancellationToken cancellationToken = default) =>
        AnalyzeSeries("findLeaks", earlier, writer => options?.Write(writer), outcome => new LeakReport(outcome), cancellationToken);

    /// <summary>Writes one self-contained page with the suspects, retained memory and types. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <param name="earlier">Graphs or summaries of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, or the analysis needs more memory than the graph's budget.</exception>
    /// <exception cref="ObjectDisposedException">A snapshot has been disposed.</exception>
    public void SaveHtml(string path, IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, string? title = null, CancellationToken cancellationToken = default) =>
        _ = MakePage(Arguments.FullPath(path), earlier, options, title, cancellationToken);

    /// <summary>Returns the page that <see cref="SaveHtml"/> writes.</summary>
    /// <param name="earlier">Graphs or summaries of the same process, the oldest first.</param>
    /// <param name="options">What counts as a suspect.</param>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public string ToHtml(IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null, string? title = null, CancellationToken cancellationToken = default) =>
        MakePage(null, earlier, options, title, cancellationToken);

    /// <summary>The verdict on this heap and earlier ones.</summary>
    internal Verdict DrawVerdict(IEnumerable<HeapSnapshot> earlier, LeakOptions options, CancellationToken cancellationToken) =>
        AnalyzeSeries("drawVerdict", earlier, options.Write, outcome => new Verdict(outcome), cancellationToken);

    private string MakePage(string? path, IEnumerable<HeapSnapshot>? earlier, LeakOptions? options, string? title, CancellationToken cancellationToken)
    {
        _ = Prepare(cancellationToken);
        return AnalyzeSeries("saveHeapPage", earlier, WriteFields, outcome => outcome.ReadText(), cancellationToken);

        void WriteFields(Request writer)
        {
            options?.Write(writer);
            writer.WriteOptional("path", path);
            writer.WriteOptional("title", title);
        }
    }

    private T AnalyzeSeries<T>(string name, IEnumerable<HeapSnapshot>? earlier, Action<Request> writeFields, Func<JobOutcome, T> map, CancellationToken cancellationToken)
    {
        HeapSnapshot[] series = earlier?.ToArray() ?? [];
        if (Array.Exists(series, snapshot => snapshot is null || snapshot == this))
        {
            // A graph never grows from itself, so the answer would always be that nothing leaks.
            throw new ArgumentException("An earlier snapshot is null, or is this graph itself.", nameof(earlier));
        }

        var temporary = new List<HeapSummary>();
        try
        {
            // Each earlier graph is analysed under its own budget, and accounts for its own cache.
            for (int i = 0; i < series.Length; i++)
            {
                if (series[i] is MemoryGraph graph)
                {
                    temporary.Add(graph.Summarize(cancellationToken));
                    series[i] = temporary[^1];
                }
            }

            return Jobs.Run(Analysis(name, writeFields, series), map, cancellationToken);
        }
        finally
        {
            temporary.ForEach(summary => summary.Dispose());
        }
    }
}
