namespace Memory.Introspect.Testing;

/// <summary>A check found a leak, or a figure over its limit. The message says of what, and what holds or allocates it.</summary>
public sealed class MemoryLeakException : Exception
{
    internal MemoryLeakException(string message, string? heapPath, string? pagePath)
        : base(message)
    {
        HeapPath = heapPath;
        PagePath = pagePath;
    }

    /// <summary>The saved <c>.gcdump</c> file, or null if it could not be written. An allocation check saves none.</summary>
    public string? HeapPath { get; }

    /// <summary>The saved HTML page, or null if it could not be written.</summary>
    public string? PagePath { get; }
}
