using System.Collections.Concurrent;
using Fixture;
using Memory.Introspect;

namespace WebFixture;

/// <summary>Captures this process in every way, two at a time, cancels some, and disposes no result.</summary>
internal sealed class MixedCaptures(int seed, string? onlyKind, int orderCount)
{
    private const int Lanes = 2;
    private const double CancelledShare = 0.25;

    private static readonly int Self = Environment.ProcessId;
    private static readonly TimeSpan Briefly = TimeSpan.FromMilliseconds(200);
    private static readonly MemoryIntrospector Walker = MemoryIntrospector.Create();
    private static readonly MemoryIntrospector Snapshotter = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Snapshot });

    private readonly Random _random = new(seed);
    private readonly Queue<Kind> _deck = new();
    private MemoryGraph? _latest;

    /// <summary>Makes the next captures. The seed fixes their order, and when each is cancelled.</summary>
    public IReadOnlyCollection<Outcome> Make(int count)
    {
        var turns = new ConcurrentQueue<(Kind, int?)>(Enumerable.Range(0, count).Select(_ => Draw()));
        var outcomes = new ConcurrentQueue<Outcome>();
        void RunLane(int lane)
        {
            while (turns.TryDequeue(out (Kind Kind, int? CancelAfterMs) turn))
            {
                outcomes.Enqueue(Attempt(turn.Kind, turn.CancelAfterMs, Path.Combine(Path.GetTempPath(), $"lane{lane}")));
            }
        }

        Task.WaitAll([.. Enumerable.Range(0, Lanes).Select(lane => Task.Factory.StartNew(() => RunLane(lane), TaskCreationOptions.LongRunning))]);
        return outcomes;
    }

    private static Outcome Attempt(Kind kind, int? cancelAfterMs, string file)
    {
        using var cancel = new CancellationTokenSource(cancelAfterMs ?? Timeout.Infinite);
        try
        {
            kind.Capture(file, cancel.Token);
            return new(kind.Name, "succeeded", "");
        }
        catch (Exception error) when (cancel.IsCancellationRequested
            && error is OperationCanceledException or MemoryIntrospectionException { Kind: MemoryIntrospectionErrorKind.Cancelled })
        {
            return new(kind.Name, "cancelled", "");
        }
        catch (MemoryIntrospectionException error)
        {
            return new(kind.Name, error.Kind.ToString(), error.Message);
        }
        catch (InvalidDataException error)
        {
            return new(kind.Name, "wrong", error.Message);
        }
    }

    private static T Successful<T>(Task<T> capture)
        where T : CaptureResult => capture.Result.Success ? capture.Result : throw capture.Result.Exception;

    private static void Expect(long actual, Func<long, bool> isRight, string what)
    {
        if (!isRight(actual))
        {
            throw new InvalidDataException($"{actual} {what}");
        }
    }

    private (Kind Kind, int? CancelAfterMs) Draw()
    {
        if (_deck.Count == 0)
        {
            Kind[] cards = [.. Kinds().Where(kind => onlyKind is null || kind.Name == onlyKind).SelectMany(kind => Enumerable.Repeat(kind, kind.Percent))];
            _random.Shuffle(cards);
            Array.ForEach(cards, _deck.Enqueue);
        }

        Kind kind = _deck.Dequeue();

        // Squaring puts more of the moments early, where the steps are short.
        return (kind, _random.NextDouble() < CancelledShare ? (int)(Math.Pow(_random.NextDouble(), 2) * kind.UsualMs) : null);
    }

    private Kind[] Kinds() =>
    [
        new("walk", 17, 300, (_, token) => CaptureHeap(Walker, token)),
        new("snapshot", 17, 300, (_, token) => CaptureHeap(Snapshotter, token)),
        new("survey", 10, 300, (_, token) => ExpectOrders(Successful(Walker.SurveyHeapAsync(Self, token)).Survey!.GetTypes())),
        new("analysis", 15, 50, Analyze),
        new("profile", 15, 500, (_, token) =>
            Expect(Successful(Walker.CollectSamplingProfileAsync(Self, Briefly, token)).Profile!.WallTime.TotalSampleCount, count => count > 0, "samples")),
        new("trace", 5, 500, (file, token) =>
            Expect(Successful(Walker.CollectTraceAsync(Self, $"{file}.nettrace", new() { Duration = Briefly }, token)).EventCount, count => count > 0, "events")),
        new("allocations", 3, 500, (_, token) => Successful(Walker.CollectAllocationsAsync(Self, Briefly, token))),
        new("gc-pauses", 2, 300, (_, token) => Successful(Walker.CollectGcPausesAsync(Self, Briefly, token))),
        new("counters", 5, 1500, (_, token) => Successful(Walker.CollectCountersAsync(Self, TimeSpan.FromSeconds(1.5), null, token))),
        new("memory", 10, 5, (_, token) =>
            Expect(Successful(Walker.MeasureMemoryAsync(Self, token)).GcHeapBytes, bytes => bytes > orderCount, "bytes of heap")),
        new("dump", 1, 500, (file, token) =>
            Expect(Successful(Walker.DumpAsync(Self, $"{file}.core", Dumper.CollectionType.Mini, token)).Bytes, bytes => bytes > 0, "bytes of dump")),
    ];

    private MemoryGraph CaptureHeap(MemoryIntrospector introspector, CancellationToken token)
    {
        MemoryGraph graph = Successful(introspector.CollectMemoryGraphAsync(Self, token)).Graph!;
        ExpectOrders(graph.Types);
        return _latest = graph;
    }

    private void ExpectOrders(IReadOnlyList<HeapType> types) =>
        Expect(types.Where(type => type.Name == typeof(Order).FullName).Sum(type => type.Count), count => count == orderCount, "orders");

    private void Analyze(string file, CancellationToken token)
    {
        MemoryGraph graph = _latest ?? CaptureHeap(Walker, token);
        Expect(graph.PathsToRoot(typeof(Order), cancellationToken: token).Count, count => count > 0, "paths to the orders");
        graph.FindLeakSuspects(cancellationToken: token);
        graph.SaveToDisk($"{file}.gcdump");
        graph.CompareTo(MemoryGraph.Load($"{file}.gcdump", cancellationToken: token).Summarize(token), token);
    }

    /// <summary><paramref name="Ending"/> is <c>succeeded</c>, <c>cancelled</c>, <c>wrong</c> or the kind of an error.</summary>
    internal sealed record Outcome(string Kind, string Ending, string Message);

    private sealed record Kind(string Name, int Percent, int UsualMs, Action<string, CancellationToken> Capture);
}
