using System.Diagnostics.CodeAnalysis;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>How a capture ended. Captures report failure and cancellation here; only misuse throws.</summary>
public abstract class CaptureResult
{
    private protected CaptureResult(JobOutcome outcome, bool cancellingIsAnEnding = false)
    {
        Exception = outcome.Error ?? (cancellingIsAnEnding ? null : CancellationOf(outcome));
        Warnings = outcome.Warnings;
    }

    /// <summary>Whether the capture is complete. Check this before anything else.</summary>
    [MemberNotNullWhen(false, nameof(Exception))]
    public bool Success => Exception is null;

    /// <summary>Whether the capture was stopped by its cancellation token.</summary>
    public bool Cancelled => Exception?.Kind is MemoryIntrospectionErrorKind.Cancelled;

    /// <summary>Whether the target made no progress for <see cref="MemoryIntrospectorOptions.Timeout"/>.</summary>
    public bool Timeouted => Exception?.Kind is MemoryIntrospectionErrorKind.Timeout;

    /// <summary>Why the capture did not succeed, or null if it did.</summary>
    public MemoryIntrospectionException? Exception { get; }

    /// <summary>What limits how far the result can be trusted. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    /// <summary>A cancelled recording succeeds natively, so that it keeps what it has.</summary>
    private static MemoryIntrospectionException? CancellationOf(JobOutcome outcome) => outcome.Result.Text("ending") == "cancelled"
        ? new(MemoryIntrospectionErrorKind.Cancelled, "Cancelled. The result holds what was recorded until then.")
        : null;
}
