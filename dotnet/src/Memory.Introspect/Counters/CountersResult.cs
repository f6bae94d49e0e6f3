using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of reading counters.</summary>
public sealed class CountersResult : CaptureResult
{
    internal CountersResult(JobOutcome outcome, IReadOnlyList<CounterValue> values)
        : base(outcome) => Values = values;

    /// <summary>What was collected, in order of arrival, even if the run ended early. Empty when the values went to a handler.</summary>
    public IReadOnlyList<CounterValue> Values { get; }
}
