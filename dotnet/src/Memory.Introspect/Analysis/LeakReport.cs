using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The leak suspects of a heap, the largest first. A healthy heap has none.</summary>
public sealed class LeakReport : AnalysisResult<LeakSuspect>
{
    internal LeakReport(JobOutcome outcome)
        : base(outcome, "suspects", static suspect => new LeakSuspect(suspect))
    {
        Notes = outcome.Result.Field("notes").ToList(static note => new LeakSuspect(note));
    }

    /// <summary>
    /// Holders that are large or grow, and are probably no leak: pools, caches that are filling, and growth that slows.
    /// Each one's <see cref="LeakSuspect.Detail"/> says why.
    /// </summary>
    public IReadOnlyList<LeakSuspect> Notes { get; }
}
