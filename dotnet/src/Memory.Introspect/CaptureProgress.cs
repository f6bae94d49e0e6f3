namespace Memory.Introspect;

/// <summary>How far a capture has come.</summary>
public sealed class CaptureProgress
{
    internal CaptureProgress(string phase, long objects, long bytes)
    {
        Phase = phase;
        Objects = objects;
        Bytes = bytes;
    }

    /// <summary>The current step, such as <c>connecting</c>, <c>walking</c> or <c>resolving</c>. Later versions may add more.</summary>
    public string Phase { get; }

    /// <summary>The number of objects received so far.</summary>
    public long Objects { get; }

    /// <summary>The number of bytes received so far.</summary>
    public long Bytes { get; }

    /// <summary>Returns the phase and the counts, for a log.</summary>
    public override string ToString() => $"{Phase}: {Objects:N0} objects, {Bytes:N0} bytes";
}
