namespace Memory.Introspect;

/// <summary>Something that limits how far a result can be trusted.</summary>
public sealed class CaptureWarning
{
    internal CaptureWarning(string kind, string message)
    {
        Kind = kind;
        Message = message;
    }

    /// <summary>A stable name, such as <c>unnamedTypes</c>, <c>truncated</c> or <c>retried</c>. Later versions may add more.</summary>
    public string Kind { get; }

    /// <summary>What happened, for people.</summary>
    public string Message { get; }

    /// <summary>Returns <see cref="Message"/>.</summary>
    public override string ToString() => Message;
}
