namespace Memory.Introspect;

/// <summary>What ended a recording.</summary>
public enum TraceEnding
{
    /// <summary>The recording failed.</summary>
    None,

    /// <summary>Its time was up.</summary>
    Duration,

    /// <summary>The stopping event came.</summary>
    Event,

    /// <summary>Its token was cancelled.</summary>
    Cancelled,

    /// <summary>The target ended.</summary>
    ProcessExited,
}
