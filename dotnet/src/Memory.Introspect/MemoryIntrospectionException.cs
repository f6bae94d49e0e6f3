namespace Memory.Introspect;

/// <summary>A failure, with a stable <see cref="Kind"/> for programs and a message that says what to do.</summary>
public sealed class MemoryIntrospectionException : Exception
{
    internal MemoryIntrospectionException(MemoryIntrospectionErrorKind kind, string message, Exception? innerException = null)
        : base(message, innerException) => Kind = kind;

    /// <summary>What went wrong. Messages may change between versions; kinds do not.</summary>
    public MemoryIntrospectionErrorKind Kind { get; }

    /// <summary>The code with which the runtime refused, if it did.</summary>
    internal uint? RuntimeHResult { get; init; }
}
