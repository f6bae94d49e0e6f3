using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of recording a process for one report.</summary>
/// <typeparam name="TReport">The kind of report.</typeparam>
public sealed class TraceReportResult<TReport> : CaptureResult
    where TReport : TraceReport
{
    internal TraceReportResult(JobOutcome outcome, Func<JobOutcome, CancellationToken, TReport> report)
        : base(outcome, cancellingIsAnEnding: true)
    {
        if (Success)
        {
            Ending = outcome.Result.Named<TraceEnding>("ending");

            // The caller's token may be what ended the recording, and the report is still wanted.
            Report = report(outcome, CancellationToken.None);
        }
    }

    /// <summary>What ended the recording.</summary>
    public TraceEnding Ending { get; }

    // Left without a nullable annotation, so that code which has checked Success compiles without a warning.
#nullable disable
    /// <summary>The report, or null unless <see cref="CaptureResult.Success"/> is true.</summary>
    public TReport Report { get; }
#nullable restore
}
