using Memory.Introspect.Interop;

namespace Memory.Introspect;

public abstract partial class HeapSnapshot
{
    internal Request Analysis(string name, Action<Request>? writeFields, params HeapSnapshot[] earlier)
    {
        JobHandle[] inputs = [.. earlier.Select(snapshot => snapshot.Job), Job];
        Array.ForEach(inputs, input => input.ThrowIfDisposed());
        return new Request(name, writer =>
        {
            if (BudgetInMB is { } budget)
            {
                writer.WriteNumber("budgetMb", budget);
                writer.WriteBoolean("budgetCoversInputs", true);
            }

            writeFields?.Invoke(writer);
        }, inputs);
    }

    internal LeakReport FindLeaks(IEnumerable<HeapSnapshot>? earlier, LeakOptions? options, CancellationToken cancellationToken) =>
        AnalyzeSeries("findLeaks", earlier, writer => options?.Write(writer), outcome => new LeakReport(outcome), cancellationToken);

    /// <summary>The verdict on this heap and earlier ones.</summary>
    internal Verdict DrawVerdict(IEnumerable<HeapSnapshot> earlier, LeakOptions options, CancellationToken cancellationToken) =>
        AnalyzeSeries("drawVerdict", earlier, options.Write, outcome => new Verdict(outcome), cancellationToken);

    internal HeapSummary MakeSummary(CancellationToken cancellationToken) =>
        Jobs.Run(Analysis("summarizeGraph", null), outcome => new HeapSummary(outcome), cancellationToken);

    /// <summary>Returns the page where there is no path.</summary>
    internal virtual string MakePage(string? path, IEnumerable<HeapSnapshot>? earlier, LeakOptions? options, string? title, CancellationToken cancellationToken)
    {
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
            throw new ArgumentException("An earlier capture is null, or is this graph itself.", nameof(earlier));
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
