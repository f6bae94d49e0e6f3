using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>One garbage collection.</summary>
public sealed class GcRecord
{
    internal GcRecord(Json row)
    {
        Number = row.Number("number");
        Generation = (int)row.Number("generation");
        Reason = row.Text("reason");
        Kind = row.Text("kind");
        Start = row.Milliseconds("startMs");
        Duration = row.Optional("durationMs") is null ? null : row.Milliseconds("durationMs");
        Pause = row.Milliseconds("pauseMs");
        PauseCount = (int)row.Number("pauses");
    }

    /// <summary>Its place among all collections since the process started.</summary>
    public long Number { get; }

    /// <summary>The oldest generation that it collected.</summary>
    public int Generation { get; }

    /// <summary>A stable name, such as <c>allocSmall</c>, <c>allocLarge</c>, <c>induced</c> or <c>lowMemory</c>. Later versions may add more.</summary>
    public string Reason { get; }

    /// <summary><c>blocking</c>, <c>background</c>, or <c>foreground</c> for a blocking one during a background one.</summary>
    public string Kind { get; }

    /// <summary>When it began, from the start of the trace.</summary>
    public TimeSpan Start { get; }

    /// <summary>How long it worked, or null if the trace ended first.</summary>
    public TimeSpan? Duration { get; }

    /// <summary>How long it kept the process stopped, over all its pauses.</summary>
    public TimeSpan Pause { get; }

    /// <summary>How many times it stopped the process. A background collection does so twice.</summary>
    public int PauseCount { get; }

    /// <summary>Returns the main facts, for a log.</summary>
    public override string ToString() => $"GC {Number}: gen {Generation}, {Kind}, {Reason}, paused {Pause.TotalMilliseconds:F3} ms";
}
