namespace Memory.Introspect;

/// <summary>A known kind of leak. Later versions may add more.</summary>
public enum LeakPattern
{
    /// <summary>None of the kinds here.</summary>
    Unknown = 0,

    /// <summary>Handlers that were added to an event and never removed.</summary>
    Event = 1,

    /// <summary>A long-lived collection or cache.</summary>
    Collection = 2,

    /// <summary>Timers that still run.</summary>
    Timer = 3,

    /// <summary>Registrations on a long-lived <see cref="CancellationToken"/>.</summary>
    Cancellation = 4,

    /// <summary>Disposable services that the root service provider holds.</summary>
    ServiceProvider = 5,

    /// <summary>Values of an <see cref="AsyncLocal{T}"/> in captured execution contexts.</summary>
    AsyncLocal = 6,

    /// <summary>Pinned or strong GC handles that were never freed.</summary>
    Handle = 7,

    /// <summary>Objects that wait for their finalizer.</summary>
    Finalizer = 8,

    /// <summary>Async methods that wait for something that never comes.</summary>
    Waiters = 9,

    /// <summary>Collectible load contexts that cannot unload.</summary>
    LoadContexts = 10,

    /// <summary>Threads that pile up.</summary>
    Threads = 11,

    /// <summary>Assemblies that pile up.</summary>
    Assemblies = 12,
}
