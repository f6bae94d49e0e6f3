namespace Memory.Introspect.Testing;

/// <summary>A check found a leak. The message says what leaked and what holds it.</summary>
public sealed class MemoryLeakException : Exception
{
    internal MemoryLeakException(string message, string? heapPath, string? pagePath)
        : base(message)
    {
        HeapPath = heapPath;
        PagePath = pagePath;
    }

    /// <summary>The saved <c>.gcdump</c> file, or null if it could not be written.</summary>
    public string? HeapPath { get; }

    /// <summary>The saved HTML page, or null if it could not be written.</summary>
    public string? PagePath { get; }
}
