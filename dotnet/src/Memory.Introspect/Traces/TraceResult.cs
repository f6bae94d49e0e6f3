using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of recording a trace to a file. Its figures are zero unless <see cref="CaptureResult.Success"/> is true.</summary>
public sealed class TraceResult : CaptureResult
{
    internal TraceResult(JobOutcome outcome, string path)
        : base(outcome, cancellingIsAnEnding: true)
    {
        Path = path;
        if (Success)
        {
            Json result = outcome.Result;
            Ending = result.Named<TraceEnding>("ending");
            Duration = result.Milliseconds("durationMs");
            EventCount = result.Number("events");
            EventsLost = result.Number("eventsLost");
            Bytes = result.Number("bytes");
        }
    }

    /// <summary>The full path of the file. A recording that fails leaves it as it was.</summary>
    public string Path { get; }

    /// <summary>What ended the trace.</summary>
    public TraceEnding Ending { get; }

    /// <summary>The time that the trace covers.</summary>
    public TimeSpan Duration { get; }

    /// <summary>The number of events in the file.</summary>
    public long EventCount { get; }

    /// <summary>The number of events that the runtime dropped because its buffer was full.</summary>
    public long EventsLost { get; }

    /// <summary>The size of the file.</summary>
    public long Bytes { get; }
}
