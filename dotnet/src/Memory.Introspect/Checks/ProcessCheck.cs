using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>One thing that captures depend on.</summary>
public sealed class ProcessCheck
{
    internal ProcessCheck(Json check)
    {
        Name = check.Text("name");
        Status = check.NamedOrDefault<ProcessCheckStatus>("status");
        Message = check.Text("message");
        Remedy = check.Optional("remedy")?.AsText();
    }

    /// <summary>
    /// A stable name: <c>socket</c>, <c>permissions</c>, <c>variables</c>, <c>startup</c>, <c>runtime</c>, <c>createdump</c>,
    /// <c>temp</c>, <c>memory</c> or <c>snapshot</c>. Later releases may add more.
    /// </summary>
    public string Name { get; }

    /// <summary>How the check came out.</summary>
    public ProcessCheckStatus Status { get; }

    /// <summary>What was found, for people.</summary>
    public string Message { get; }

    /// <summary>What to do about a note or a failure. Null otherwise.</summary>
    public string? Remedy { get; }
}
