using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The totals of a heap by type and by root path. It is small, and stands in for its graph as an earlier snapshot.</summary>
public sealed class HeapSummary : HeapSnapshot
{
    internal HeapSummary(JobOutcome outcome)
        : base(outcome)
    {
    }
}
