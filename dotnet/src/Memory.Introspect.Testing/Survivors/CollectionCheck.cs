namespace Memory.Introspect.Testing;

/// <summary>Waits for watched objects to die, and explains those that do not.</summary>
internal static class CollectionCheck
{
    /// <summary>Each costs several searches of the whole heap.</summary>
    private const int MostTraced = 10;

    // Milliseconds between collections. The thread that ended an async body may still be leaving its frames.
    private static readonly int[] ShortWaits = [0, 1, 4, 15, 40, 100];
    private static readonly int[] LongWaits = [100, 200, 400, 800];

    /// <summary><paramref name="scope"/> is what the body captured: its closure, or the test's instance.</summary>
    internal static async Task RunAsync(Func<LeakWatch, Task> body, object? scope, Caller caller)
    {
        caller.CancellationToken.ThrowIfCancellationRequested();
        var watch = new LeakWatch();
        await RunBodyAsync(body, watch).ConfigureAwait(false);
        List<Watched> watched = watch.Close();
        if (watched.Count == 0)
        {
            throw new InvalidOperationException("The body registered nothing, so the check could never fail. Pass each object that must die to watch.Add.");
        }

        await caller.OnNewThread(() => Check(watched, scope, caller)).ConfigureAwait(false);
    }

    // A method of its own, so that the body's task, its result and any AsyncLocal that it set end with it.
    private static async Task RunBodyAsync(Func<LeakWatch, Task> body, LeakWatch watch) => await body(watch).ConfigureAwait(false);

    private static void Check(List<Watched> alive, object? scope, Caller caller)
    {
        (int total, CancellationToken cancellationToken) = (alive.Count, caller.CancellationToken);
        DropDead(alive, ShortWaits, cancellationToken);
        while (alive.Count > 0)
        {
            string context = $"Still alive: {string.Join(", ", alive.Take(MostTraced).Select(watched => watched.Type).Distinct())}. ";
            if (OwnHeap.InTurn(() => Explain(alive, total, scope, caller), cancellationToken, context) is { } leak)
            {
                throw leak;
            }
        }

        // A publisher that the body captured must outlive the check in optimized code too, or its leak would vanish with it.
        // As a root of this frame, it also starts the paths through it, in place of the check's own tasks and delegates.
        GC.KeepAlive(scope);
    }

    private static void DropDead(List<Watched> alive, int[] waits, CancellationToken cancellationToken)
    {
        GC.Collect();
        alive.RemoveAll(watched => watched.IsDead);
        foreach (int wait in waits.TakeWhile(_ => alive.Count > 0))
        {
            cancellationToken.ThrowIfCancellationRequested();
            OwnHeap.RunFinalizers();
            Thread.Sleep(wait);
            GC.Collect();
            alive.RemoveAll(watched => watched.IsDead);
        }
    }

    /// <summary>Null if all the objects that it traced have died in the meantime.</summary>
    private static MemoryLeakException? Explain(List<Watched> alive, int total, object? scope, Caller caller)
    {
        // Many of one type must not crowd another out.
        IEnumerable<(Watched Watched, int Rank)> ranked = alive.GroupBy(watched => watched.Type).SelectMany(alike => alike.Select((watched, rank) => (watched, rank)));
        List<Survivor> survivors = Survivor.Trace([.. ranked.OrderBy(one => one.Rank).Take(MostTraced).Select(one => one.Watched)], scope, caller.CancellationToken);
        DropDead(alive, survivors.Exists(survivor => survivor.IsFirmlyHeld) ? [] : LongWaits, caller.CancellationToken);
        survivors.RemoveAll(survivor => !alive.Contains(survivor.Watched));
        if (survivors.Count == 0)
        {
            return null;
        }

        if (survivors.TrueForAll(survivor => survivor.Paths.Count == 0))
        {
            throw new InconclusiveLeakCheckException($"{Survivor.Label([survivors[0]])} is still alive, but the heap shows no holder. The runtime keeps some objects for good, such as string literals and types.");
        }

        var failure = new Failure(caller);
        failure.Line($"{alive.Count:N0} of {total:N0} watched objects stayed alive.");
        foreach (Survivor[] alike in survivors.GroupBy(survivor => (survivor.Watched.Type, string.Join('\n', survivor.Paths))).Select(group => group.ToArray()))
        {
            alike[0].Describe(failure, Survivor.Label(alike));
        }

        if (alive.Count > survivors.Count)
        {
            failure.Line($"  ... and {alive.Count - survivors.Count:N0} more, which were not followed");
        }

        // The first capture has markers among the holders.
        return failure.SaveNewCapture();
    }
}
