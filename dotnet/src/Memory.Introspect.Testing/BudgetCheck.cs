namespace Memory.Introspect.Testing;

/// <summary>Holds the count of a type, or what its objects retain, to a limit.</summary>
internal static class BudgetCheck
{
    internal static Task RunAsync(Type type, long limit, bool isOfBytes, Caller caller)
    {
        if (limit < 0)
        {
            throw new ArgumentOutOfRangeException(nameof(limit), limit, "A budget cannot be negative.");
        }

        if (type.IsAbstract)
        {
            throw new ArgumentException($"No object is exactly of type {type}, so its budget could never fail. Name a concrete type, or use HeapCheckpoint.AssignableTo.");
        }

        CancellationToken cancellationToken = caller.CancellationToken;
        return caller.OnNewThread(() => OwnHeap.InTurn(Inspect, cancellationToken));

        bool Inspect()
        {
            using MemoryGraph graph = OwnHeap.SettleAndCapture(cancellationToken);
            if (graph.Find(type) is not { } found || (isOfBytes ? graph.GetRetainedSizes(cancellationToken).Of(found) : found.Count) is var figure && figure <= limit)
            {
                return true;
            }

            var failure = new Failure(caller);
            failure.Line($"{type} has {figure:N0} {(isOfBytes ? "retained bytes" : "live instances")}, over its budget of {limit:N0}.");
            if (isOfBytes)
            {
                failure.Contents(graph.Types.Zip(graph.FreedWith([found], cancellationToken)));
            }

            failure.Holders(graph, found, null, cancellationToken);
            throw failure.Save(graph);
        }
    }
}
