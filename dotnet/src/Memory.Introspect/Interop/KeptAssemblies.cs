using System.Reflection;

namespace Memory.Introspect.Interop;

/// <summary>The native library knows this type by its name, and leaves what only it holds out of the graph.</summary>
internal sealed class KeptAssembly(Assembly assembly)
{
    internal Assembly Assembly { get; } = assembly;

    internal KeptAssembly? Next { get; set; }
}

/// <summary>
/// Keeps every collectible assembly alive while this process walks its own heap. The runtime crashes
/// on one that dies in the walk's collection, or that has died and still waits for a finalizer.
/// </summary>
internal sealed class KeptAssemblies : IDisposable
{
    private const int FinalizerPatienceMs = 1000;

    /// <summary>Where there are collectible assemblies, the finalizer thread may have many to unload.</summary>
    private const int UnloadingPatienceMs = 10_000;

    /// <summary>A walk that was given up may have been asked for, and not yet have begun.</summary>
    private const int LingerMs = 5000;

    /// <summary>Still alive while the finalizer thread is blocked.</summary>
    private static Thread? _lateWaiter;

    /// <summary>Those that are dead by now are not listed.</summary>
    private static bool _hasSeenAny;

    private KeptAssembly? _first;

    internal KeptAssembly? First => _first;

    /// <summary>False if an assembly that died before may still wait for its finalizer.</summary>
    internal bool KeepAll(CancellationToken cancellationToken)
    {
        CollectibleAssemblies.Follow(Keep);
        bool hasAny = _hasSeenAny |= _first is not null;
        if (_lateWaiter is { } late && !Ends(late, hasAny ? FinalizerPatienceMs : 0, cancellationToken))
        {
            return false;
        }

        var waiter = new Thread(AwaitFinalizers) { IsBackground = true, Name = "mi-finalizers" };
        waiter.UnsafeStart();
        _lateWaiter = Ends(waiter, hasAny ? UnloadingPatienceMs : FinalizerPatienceMs, cancellationToken) ? null : waiter;
        return !waiter.IsAlive;
    }

    /// <summary>Keeps those that it has for a while longer, on a timer of its own.</summary>
    internal void Linger()
    {
        if (_first is not null)
        {
            _ = Task.Delay(LingerMs).ContinueWith(static (_, first) => GC.KeepAlive(first), _first, TaskScheduler.Default);
        }
    }

    public void Dispose()
    {
        CollectibleAssemblies.Unfollow(Keep);
        _first = null;
    }

    /// <summary>The first wait can end with a round of finalizers that had already found its queue empty.</summary>
    private static void AwaitFinalizers()
    {
        GC.WaitForPendingFinalizers();
        GC.WaitForPendingFinalizers();
    }

    private static bool Ends(Thread waiter, int patienceMs, CancellationToken cancellationToken)
    {
        const int StepMs = 20;
        for (int waitedMs = 0; waitedMs < patienceMs && waiter.IsAlive && !cancellationToken.IsCancellationRequested; waitedMs += StepMs)
        {
            waiter.Join(StepMs);
        }

        return !waiter.IsAlive;
    }

    private void Keep(Assembly assembly)
    {
        var kept = new KeptAssembly(assembly);
        do
        {
            kept.Next = _first;
        }
        while (Interlocked.CompareExchange(ref _first, kept, kept.Next) != kept.Next);
    }
}
