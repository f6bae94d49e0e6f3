namespace Memory.Introspect.Testing;

/// <summary>Collects and captures the heap of this process.</summary>
internal static class OwnHeap
{
    private static readonly TimeSpan FinalizerPatience = TimeSpan.FromSeconds(1);
    private static readonly SemaphoreSlim Turn = new(1);

    /// <summary>Runs work that blocks. A new thread has no stale references on its stack, and leaves the pool to the code under test.</summary>
    internal static Task OnNewThread(Action work)
    {
        var completion = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        new Thread(() =>
        {
            try
            {
                work();
                completion.SetResult();
            }
            catch (Exception error)
            {
                completion.SetException(error);
            }
        })
        { IsBackground = true, Name = "mi-leak-check" }.UnsafeStart();
        return completion.Task;
    }

    /// <summary>Captures and analyses take turns, so that no check sees the objects of another.</summary>
    internal static void InTurn(Action inspect, CancellationToken cancellationToken, string context = "")
    {
        Turn.Wait(cancellationToken);
        try
        {
            inspect();
        }
        catch (MemoryIntrospectionException error)
        {
            cancellationToken.ThrowIfCancellationRequested();
            throw new InconclusiveLeakCheckException(context + error.Message, error);
        }
        finally
        {
            Turn.Release();
        }
    }

    /// <summary>Waits for finalizers, though not for ever: a blocked one is a leak to report.</summary>
    internal static void RunFinalizers()
    {
        var waiter = new Thread(GC.WaitForPendingFinalizers) { IsBackground = true };
        waiter.UnsafeStart();
        waiter.Join(FinalizerPatience);
    }

    /// <summary>Captures what is alive once garbage has been finalized.</summary>
    internal static MemoryGraph Capture(CancellationToken cancellationToken)
    {
        GC.Collect();
        RunFinalizers();

        // A snapshot names fields and their classes. On .NET 6 it could take a stale word on a stack for a holder.
        MemoryGraphResult result = Capture(Environment.Version.Major > 6 ? HeapCaptureMode.Auto : HeapCaptureMode.Walk, cancellationToken);

        // So could one that catches another thread in the middle of a throw.
        if (result.Warnings.Any(warning => warning.Kind == "scannedStacks"))
        {
            result.Dispose();
            result = Capture(HeapCaptureMode.Walk, cancellationToken);
        }

        // A second try is as good as a first. Any other warning, known today or not, means that something is missing.
        if (result.Warnings.FirstOrDefault(warning => warning.Kind is not ("retried" or "untestedRuntime")) is { } gap)
        {
            result.Dispose();
            throw new InconclusiveLeakCheckException(gap.Message);
        }

        return result.Graph;
    }

    private static MemoryGraphResult Capture(HeapCaptureMode mode, CancellationToken cancellationToken)
    {
        MemoryGraphResult result = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, HeapCapture = mode })
            .CollectMemoryGraphAsync(Environment.ProcessId, cancellationToken).GetAwaiter().GetResult();
        return result.Success ? result : throw result.Exception;
    }

    /// <summary>By identity, since a heap names a nested type without its outer type. Null if the heap has none of its objects.</summary>
    internal static HeapType? Find(this MemoryGraph graph, Type type) =>
        graph.Types.FirstOrDefault(other => other.TypeId == (nuint)(nint)type.TypeHandle.Value);
}
