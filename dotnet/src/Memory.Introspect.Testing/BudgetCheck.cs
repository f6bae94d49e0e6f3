namespace Memory.Introspect.Testing;

/// <summary>Holds one figure of a type to a limit.</summary>
internal static class BudgetCheck
{
    private const int MostPaths = 5;

    internal static Task RunAsync(Type type, long limit, string unit, Func<MemoryGraph, HeapType, long> measure, string? directory, CancellationToken cancellationToken)
    {
        if (limit < 0)
        {
            throw new ArgumentOutOfRangeException(nameof(limit), limit, "A budget cannot be negative.");
        }

        if (type.IsAbstract)
        {
            throw new ArgumentException($"No object is exactly of type {type}, so its budget could never fail. Name a concrete type.");
        }

        return OwnHeap.OnNewThread(() => OwnHeap.InTurn(Inspect, cancellationToken));

        void Inspect()
        {
            using MemoryGraph graph = OwnHeap.Capture(cancellationToken);
            if (graph.Find(type) is not { } found || measure(graph, found) is var figure && figure <= limit)
            {
                return;
            }

            var failure = new Failure();
            failure.Line($"{type} has {figure:N0} {unit}, over its budget of {limit:N0}.");
            foreach (RootPath path in graph.PathsToRoot(found, MostPaths, cancellationToken))
            {
                failure.Path(path.Path, path.Advice, FormattableString.Invariant($"{path.Count:N0}{(path.AlsoHolds ? " also" : "")} held by "));
            }

            throw failure.Save(graph, directory);
        }
    }
}
