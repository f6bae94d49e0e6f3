using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>What the reports on a trace have in common. They hold no native memory.</summary>
public abstract class TraceReport
{
    private protected TraceReport(JobOutcome outcome)
    {
        Duration = outcome.Result.Milliseconds("durationMs");
        EventsLost = outcome.Result.Number("eventsLost");
        Warnings = outcome.Warnings;
    }

    /// <summary>The time that the trace covers.</summary>
    public TimeSpan Duration { get; }

    /// <summary>The number of events that the runtime dropped. If there are any, the figures are too low.</summary>
    public long EventsLost { get; }

    /// <summary>What limits how far the report can be trusted. <c>noEvents</c> says that the trace holds nothing for it.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    private protected static T FromFile<T>(string path, Func<JobOutcome, CancellationToken, T> report, CancellationToken cancellationToken)
    {
        var request = new Request("loadTrace", writer => writer.WriteString("path", Arguments.FullPath(path)));
        return Jobs.Run(request, trace => report(trace, cancellationToken), cancellationToken);
    }

    private protected static T FromTrace<T>(JobOutcome trace, string request, Func<JobOutcome, T> map, CancellationToken cancellationToken)
    {
        using JobHandle job = trace.TakeJob();
        return Jobs.Run(new Request(request, null, job), map, cancellationToken);
    }
}
