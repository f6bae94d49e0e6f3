using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The totals of a heap by type and by holder. It is small, and stands in for its graph as an earlier capture.</summary>
public sealed class HeapSummary : HeapSnapshot
{
    internal HeapSummary(JobOutcome outcome)
        : base(outcome)
    {
    }
}
