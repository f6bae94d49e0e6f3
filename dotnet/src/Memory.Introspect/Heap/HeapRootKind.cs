namespace Memory.Introspect;

/// <summary>What holds a root.</summary>
public enum HeapRootKind
{
    /// <summary>A root of no other kind here, or of a kind that the source does not record.</summary>
    Other = 0,

    /// <summary>A static field.</summary>
    Static = 1,

    /// <summary>A thread-static field.</summary>
    ThreadStatic = 2,

    /// <summary>A local variable or register of a running method.</summary>
    Stack = 3,

    /// <summary>A strong GC handle.</summary>
    StrongHandle = 4,

    /// <summary>A GC handle that also pins its object.</summary>
    PinnedHandle = 5,

    /// <summary>The queue of objects that wait for their finalizer.</summary>
    FinalizerQueue = 6,

    /// <summary>A dependent handle whose key the source does not give.</summary>
    DependentHandle = 7,

    /// <summary>A reference that COM or other native code holds.</summary>
    Interop = 8,
}
