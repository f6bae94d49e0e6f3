namespace Memory.Introspect;

/// <summary>How a heap is captured.</summary>
public enum HeapCaptureMode
{
    /// <summary>The runtime collects and lists its heap, and is paused for all of that. It works everywhere.</summary>
    Walk,

    /// <summary>
    /// This process forks, and its frozen copy is read while it runs on. The pause is milliseconds, no GC is forced, and the graph has field names.
    /// Other than on Linux, on x64 or Arm64, the capture fails with <see cref="MemoryIntrospectionErrorKind.Unsupported"/>.
    /// </summary>
    Snapshot,

    /// <summary>A snapshot where that works, and otherwise a walk.</summary>
    Auto,
}
