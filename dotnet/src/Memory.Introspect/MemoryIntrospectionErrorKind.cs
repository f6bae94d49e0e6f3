namespace Memory.Introspect;

/// <summary>Why something failed. Kinds are stable, and later versions may add more.</summary>
public enum MemoryIntrospectionErrorKind
{
    /// <summary>A kind that this version of the package does not know.</summary>
    Unknown = 0,

    /// <summary>The request, or one of its options, is not valid.</summary>
    InvalidArgument = 1,

    /// <summary>The work was cancelled.</summary>
    Cancelled = 2,

    /// <summary>The target made no progress for the length of the timeout.</summary>
    Timeout = 3,

    /// <summary>No process has that id.</summary>
    ProcessNotFound = 4,

    /// <summary>The process exists, but no .NET runtime answers in it.</summary>
    NotReachable = 5,

    /// <summary>The process or file belongs to someone else.</summary>
    PermissionDenied = 6,

    /// <summary>The target ended during the capture.</summary>
    ProcessExited = 7,

    /// <summary>The target refused a command, or sent something that no runtime sends.</summary>
    Protocol = 8,

    /// <summary>This runtime, platform or file format cannot do what was asked.</summary>
    Unsupported = 9,

    /// <summary>The runtime dropped events, so the result would have been incomplete.</summary>
    EventsLost = 10,

    /// <summary>What arrived contradicts itself, so the result would have been wrong.</summary>
    Inconsistent = 11,

    /// <summary>There was no heap walk to read.</summary>
    NoHeap = 12,

    /// <summary>The heap has more objects than <see cref="MemoryIntrospectorOptions.MaxNodeCount"/>.</summary>
    NodeLimit = 13,

    /// <summary>The work needs more memory than its budget.</summary>
    OverBudget = 14,

    /// <summary>The data is past a limit of this library or of the file format.</summary>
    TooLarge = 15,

    /// <summary>The file is empty, cut, damaged or of another format.</summary>
    InvalidFile = 16,

    /// <summary>Reading or writing failed.</summary>
    Io = 17,

    /// <summary>A bug in this library.</summary>
    Internal = 18,
}
