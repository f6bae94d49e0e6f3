using Kind = Memory.Introspect.MemoryIntrospectionErrorKind;

namespace Memory.Introspect.Diagnostics;

/// <summary>
/// A command failed. The inner exception is a <see cref="MemoryIntrospectionException"/>, with its kind.
/// Where the runtime refused, <see cref="Exception.HResult"/> is its answer.
/// </summary>
public class DiagnosticsClientException : Exception
{
    /// <summary>Makes one with a message.</summary>
    public DiagnosticsClientException(string msg)
        : base(msg)
    {
    }

    /// <summary>Makes one with a message and a cause.</summary>
    public DiagnosticsClientException(string msg, Exception? exception)
        : base(msg, exception)
    {
    }

    /// <summary>The exception that Microsoft's client throws for the same failure.</summary>
    internal static Exception For(MemoryIntrospectionException error, CancellationToken token)
    {
        string message = error.Message;
        Exception typed = (error.Kind, error.RuntimeHResult) switch
        {
            (_, 0x8013136A) => new ProfilerAlreadyActiveException(message, error),
            (_, 0x80131384) => new BadEncodingException(message, error),
            (_, 0x80131385) or (Kind.InvalidArgument, not null) => new UnsupportedCommandException(message, error),
            (_, 0x80131386) => new UnsupportedProtocolException(message, error),
            (_, not null) => new ServerErrorException(message, error),
            (Kind.Cancelled, _) => new OperationCanceledException(message, error, token),
            (Kind.Timeout, _) => new TimeoutException(message, error),
            (Kind.InvalidArgument, _) => new ArgumentException(message, error),
            (Kind.ProcessNotFound or Kind.NotReachable or Kind.ProcessExited, _) => new ServerNotAvailableException(message, error),
            (Kind.Protocol, _) => new UnsupportedProtocolException(message, error),
            _ => new ServerErrorException(message, error),
        };
        typed.HResult = error.RuntimeHResult is { } code ? unchecked((int)code) : typed.HResult;
        return typed;
    }
}

/// <summary>No runtime answers: the process is gone, is not a .NET process, or has no port.</summary>
public class ServerNotAvailableException : DiagnosticsClientException
{
    /// <summary>Makes one with a message.</summary>
    public ServerNotAvailableException(string msg)
        : base(msg)
    {
    }

    /// <summary>Makes one with a message and a cause.</summary>
    public ServerNotAvailableException(string msg, Exception? exception)
        : base(msg, exception)
    {
    }
}

/// <summary>The peer does not speak the diagnostics protocol.</summary>
public class UnsupportedProtocolException : DiagnosticsClientException
{
    /// <summary>Makes one with a message.</summary>
    public UnsupportedProtocolException(string msg)
        : base(msg)
    {
    }

    internal UnsupportedProtocolException(string msg, Exception exception)
        : base(msg, exception)
    {
    }
}

/// <summary>The runtime refused the command, or the command could not be carried out.</summary>
public class ServerErrorException : DiagnosticsClientException
{
    /// <summary>Makes one with a message.</summary>
    public ServerErrorException(string msg)
        : base(msg)
    {
    }

    internal ServerErrorException(string msg, Exception exception)
        : base(msg, exception)
    {
    }
}

/// <summary>The runtime is too old for the command, or does not accept one of its arguments.</summary>
public class UnsupportedCommandException : ServerErrorException
{
    /// <summary>Makes one with a message.</summary>
    public UnsupportedCommandException(string msg)
        : base(msg)
    {
    }

    internal UnsupportedCommandException(string msg, Exception exception)
        : base(msg, exception)
    {
    }
}

/// <summary>The process already has a profiler.</summary>
public class ProfilerAlreadyActiveException : ServerErrorException
{
    /// <summary>Makes one with a message.</summary>
    public ProfilerAlreadyActiveException(string msg)
        : base(msg)
    {
    }

    internal ProfilerAlreadyActiveException(string msg, Exception exception)
        : base(msg, exception)
    {
    }
}

/// <summary>The runtime could not read the command.</summary>
public class BadEncodingException : ServerErrorException
{
    /// <summary>Makes one with a message.</summary>
    public BadEncodingException(string msg)
        : base(msg)
    {
    }

    internal BadEncodingException(string msg, Exception exception)
        : base(msg, exception)
    {
    }
}
