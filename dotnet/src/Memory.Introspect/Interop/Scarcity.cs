namespace Memory.Introspect.Interop;

/// <summary>
/// A static constructor that runs out of memory fails for good, the framework's too: one look at an exception's
/// message can then break every message in the process. So we do nothing new while memory is out.
/// </summary>
internal static class Scarcity
{
    /// <summary>Under the size of a large object, whose allocation could cause a full collection.</summary>
    private const int ProbeBytes = 64 << 10;

    /// <summary>Not a type that this has broken, since that does not pass.</summary>
    internal static bool IsOutOfMemory(Exception error) => error is OutOfMemoryException or (not TypeInitializationException and { InnerException: OutOfMemoryException });

    /// <summary>Throws unless there is room for a little work.</summary>
    /// <exception cref="OutOfMemoryException">There is not.</exception>
    internal static void RequireMemory() => GC.KeepAlive((new byte[ProbeBytes], new byte[ProbeBytes]));
}
