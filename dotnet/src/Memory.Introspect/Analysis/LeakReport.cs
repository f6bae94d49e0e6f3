using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The leak suspects of a heap, the largest first. A healthy heap has none.</summary>
public sealed class LeakReport : AnalysisResult<LeakSuspect>
{
    internal LeakReport(JobOutcome outcome)
        : base(outcome, "suspects", static suspect => new LeakSuspect(suspect))
    {
    }
}
