using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>How long collections kept a process stopped. Percentiles are over single pauses, to three digits.</summary>
public sealed class GcPauseReport : TraceReport
{
    private GcPauseReport(JobOutcome outcome)
        : base(outcome)
    {
        Json result = outcome.Result;
        CollectionsByGeneration = result.Field("collectionsByGeneration").ToList(count => count.AsInt64());
        PauseCount = result.Number("pauses");
        TotalPause = result.Milliseconds("totalPauseMs");
        PausedPercent = result.Field("pausedPercent").AsDouble();
        P50 = result.Milliseconds("p50Ms");
        P90 = result.Milliseconds("p90Ms");
        P99 = result.Milliseconds("p99Ms");
        Max = result.Milliseconds("maxMs");
        Collections = result.Field("collections").ToList(row => new GcRecord(row));
    }

    /// <summary>The number of collections of generations 0, 1 and 2. Each counts once, under the oldest generation that it collected.</summary>
    public IReadOnlyList<long> CollectionsByGeneration { get; }

    /// <summary>The number of times that the process was stopped.</summary>
    public long PauseCount { get; }

    /// <summary>All pauses together.</summary>
    public TimeSpan TotalPause { get; }

    /// <summary>The share of <see cref="TraceReport.Duration"/> that the process was stopped for, from 0 to 100.</summary>
    public double PausedPercent { get; }

    /// <summary>The median pause.</summary>
    public TimeSpan P50 { get; }

    /// <summary>The 90th percentile of the pauses.</summary>
    public TimeSpan P90 { get; }

    /// <summary>The 99th percentile of the pauses.</summary>
    public TimeSpan P99 { get; }

    /// <summary>The longest pause.</summary>
    public TimeSpan Max { get; }

    /// <summary>The collections in time order: at most the last 100,000.</summary>
    public IReadOnlyList<GcRecord> Collections { get; }

    /// <summary>Reads the collections in a <c>.nettrace</c> file.</summary>
    /// <inheritdoc cref="AllocationReport.Load"/>
    public static GcPauseReport Load(string path, CancellationToken cancellationToken = default) => FromFile(path, Of, cancellationToken);

    internal static GcPauseReport Of(JobOutcome trace, CancellationToken cancellationToken) =>
        FromTrace(trace, "reportGcPauses", outcome => new GcPauseReport(outcome), cancellationToken);
}
