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
    internal static async Task RunAsync(Func<LeakWatch, Task> body, object? scope, string? directory, CancellationToken cancellationToken)
    {
        cancellationToken.ThrowIfCancellationRequested();
        var watch = new LeakWatch();
        await RunBodyAsync(body, watch).ConfigureAwait(false);
        List<Watched> watched = watch.Close();
        if (watched.Count == 0)
        {
            throw new InvalidOperationException("The body registered nothing, so the check could never fail. Pass each object that must die to watch.Add.");
        }

        await OwnHeap.OnNewThread(() => Check(watched, scope, directory, cancellationToken)).ConfigureAwait(false);
    }

    // A method of its own, so that the body's task, its result and any AsyncLocal that it set end with it.
    private static async Task RunBodyAsync(Func<LeakWatch, Task> body, LeakWatch watch) => await body(watch).ConfigureAwait(false);

    private static void Check(List<Watched> alive, object? scope, string? directory, CancellationToken cancellationToken)
    {
        int total = alive.Count;
        DropDead(alive, ShortWaits, cancellationToken);
        while (alive.Count > 0)
        {
            string context = $"Still alive: {string.Join(", ", alive.Take(MostTraced).Select(watched => watched.Type).Distinct())}. ";
            OwnHeap.InTurn(() => Explain(alive, total, scope, directory, cancellationToken), cancellationToken, context);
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

    /// <summary>Throws, unless all the objects that it traced have died in the meantime.</summary>
    private static void Explain(List<Watched> alive, int total, object? scope, string? directory, CancellationToken cancellationToken)
    {
        List<Survivor> survivors = Survivor.Trace([.. alive.Take(MostTraced)], scope, cancellationToken);
        DropDead(alive, survivors.Exists(survivor => survivor.IsFirmlyHeld) ? [] : LongWaits, cancellationToken);
        survivors.RemoveAll(survivor => !alive.Contains(survivor.Watched));
        if (survivors.Count == 0)
        {
            return;
        }

        if (survivors.TrueForAll(survivor => survivor.Paths.Count == 0))
        {
            throw new InconclusiveLeakCheckException($"{survivors[0]} is still alive, but the heap shows no holder. The runtime keeps some objects for good, such as string literals and types.");
        }

        var failure = new Failure();
        failure.Line($"{alive.Count:N0} of {total:N0} watched objects stayed alive.");
        survivors.ForEach(survivor => survivor.Describe(failure));
        if (alive.Count > survivors.Count)
        {
            failure.Line($"  ... and {alive.Count - survivors.Count:N0} more");
        }

        try
        {
            // The first capture has markers among the holders, which would mislead whoever opens the file.
            using MemoryGraph graph = OwnHeap.Capture(cancellationToken);
            throw failure.Save(graph, directory);
        }
        catch (Exception error) when (error is MemoryIntrospectionException or InconclusiveLeakCheckException)
        {
            throw failure.Unsaved(error);
        }
    }
}
