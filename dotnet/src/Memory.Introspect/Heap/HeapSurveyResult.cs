using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a survey. Disposing it frees the survey at once; otherwise the GC does so later.</summary>
public sealed class HeapSurveyResult : CaptureResult, IDisposable
{
    internal HeapSurveyResult(JobOutcome outcome, int? budgetInMB)
        : base(outcome)
    {
        Pause = outcome.Pause;
        Survey = Success ? new HeapSurvey(outcome, budgetInMB) : null;
    }

    // Left without a nullable annotation, as MemoryGraphResult.Graph is.
#nullable disable
    /// <summary>The survey, or null unless <see cref="CaptureResult.Success"/> is true.</summary>
    public HeapSurvey Survey { get; }
#nullable restore

    /// <summary>How long the target was paused: for the fork, and while a collection had to wait. A failed survey may have paused it too.</summary>
    public TimeSpan Pause { get; }

    /// <summary>Frees the native memory of <see cref="Survey"/>.</summary>
    public void Dispose() => Survey?.Dispose();
}
