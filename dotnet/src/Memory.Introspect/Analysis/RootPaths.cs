using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>What keeps some objects alive. Objects that are held in the same way share one path.</summary>
public sealed class RootPaths : AnalysisResult<RootPath>
{
    internal RootPaths(JobOutcome outcome)
        : base(outcome, "paths", static path => new RootPath(path))
    {
        ObjectCount = outcome.Result.Number("count");
        RetainedBytes = outcome.Result.Number("retainedBytes");
    }

    /// <summary>The number of objects asked about, those on paths beyond the limit included.</summary>
    public long ObjectCount { get; }

    /// <summary>The size of those objects, with what each alone keeps alive.</summary>
    public long RetainedBytes { get; }
}
