namespace Memory.Introspect.Testing;

/// <summary>Collects and captures the heap of this process.</summary>
internal static class OwnHeap
{
    private const int Attempts = 3;
    private const int MostScannedSnapshots = 5;

    private static readonly TimeSpan FinalizerPatience = TimeSpan.FromSeconds(1);
    private static readonly SemaphoreSlim Turn = new(1);

    /// <summary>Captures and analyses take turns, so that no check sees the objects of another.</summary>
    internal static T InTurn<T>(Func<T> inspect, CancellationToken cancellationToken, string context = "")
    {
        Turn.Wait(cancellationToken);
        try
        {
            return inspect();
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

    /// <summary>Finalizes garbage. What survives both collections is old, and the next young one does not move it.</summary>
    internal static void Settle()
    {
        GC.Collect();
        RunFinalizers();
        GC.Collect();
    }

    internal static MemoryGraph SettleAndCapture(CancellationToken cancellationToken)
    {
        Settle();
        return Capture(null, cancellationToken);
    }

    /// <summary>With <paramref name="collections"/>, their arrays have only the size that is in use.</summary>
    internal static MemoryGraph Capture(string? collections, CancellationToken cancellationToken)
    {
        // A snapshot names fields and their classes. On .NET 6 it could take a stale word on a stack for a holder.
        HeapCaptureMode mode = Environment.Version.Major > 6 ? HeapCaptureMode.Auto : HeapCaptureMode.Walk;
        for (int attempt = 1, scanned = 0; ;)
        {
            MemoryGraphResult result = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, HeapCapture = mode }).CollectOwnGraph(collections, cancellationToken);
            if (!result.Success)
            {
                throw result.Exception;
            }

            // A second try is as good as a first. A collection that keeps moving is young, so it is none that has grown for long.
            // Any other warning, known today or not, means that something is missing.
            bool isLast = attempt == Attempts;
            if (result.Warnings.FirstOrDefault(warning => warning.Kind is not ("retried" or "untestedRuntime") && !(isLast && warning.Kind is "moved")) is not { } gap)
            {
                return result.Graph;
            }

            result.Dispose();
            if (gap.Kind is "scannedStacks" && mode is HeapCaptureMode.Auto)
            {
                // So could a snapshot that catches another thread throwing or hijacked. That is soon over, unless the thread waits in a filter.
                mode = ++scanned < MostScannedSnapshots ? mode : HeapCaptureMode.Walk;
            }
            else if (gap.Kind is "moved")
            {
                attempt++;
            }
            else
            {
                throw new InconclusiveLeakCheckException(gap.Message);
            }
        }
    }

    /// <summary>By identity, since a heap names a nested type without its outer type. Null if the heap has none of its objects.</summary>
    internal static HeapType? Find(this MemoryGraph graph, Type type) =>
        graph.Types.FirstOrDefault(other => other.TypeId == (nuint)(nint)type.TypeHandle.Value);

    /// <summary>What a GC would free with all objects of these types, in the order of the graph's types.</summary>
    internal static IReadOnlyList<Total> FreedWith(this MemoryGraph graph, IEnumerable<HeapType> types, CancellationToken cancellationToken)
    {
        HashSet<HeapType> chosen = [.. types];
        IEnumerable<int> indices = Enumerable.Range(0, graph.Types.Count).Where(index => chosen.Contains(graph.Types[index]));
        return Interop.Jobs.Run(
            graph.Analysis("findRetained", writer => writer.WriteJson("typeIndices", $"[{string.Join(',', indices)}]")),
            static outcome => outcome.Result.Field("byType").ToList(static total => new Total(total.Number("count"), total.Number("bytes"))),
            cancellationToken);
    }
}

internal readonly record struct Total(long Count, long Bytes);
