using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Memory.Introspect.Tests;

/// <summary>What a capture costs the process that hosts the library.</summary>
internal static class HostTests
{
    private const int ManyLinks = 500_000;

    [Test(AllRuntimes = true)]
    public static void A_first_capture_and_save_allocate_under_one_megabyte()
    {
        KnownHeap.Build(ManyLinks);
        using var folder = new TempFolder();
        // .NET 6 allocates most of a megabyte the first time that any process captures it.
        using FixtureProcess? other = Environment.Version.Major == 6 ? new("capture", "--pid", $"{Environment.ProcessId}") : null;
        long before = GC.GetTotalAllocatedBytes(precise: true);
        using MemoryGraphResult result = Self.Capture();
        result.SaveToDisk(folder["heap.gcdump"]);
        long allocated = GC.GetTotalAllocatedBytes(precise: true) - before;
        Assert.True(allocated < Self.MB, allocated);
        KnownHeap.AssertExact(result.Graph, ManyLinks);
    }

    [Test]
    public static void A_walk_of_every_node_allocates_only_its_pages()
    {
        KnownHeap.Build(ManyLinks);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        HeapType link = graph.TypeOf<Link>();
        long before = GC.GetAllocatedBytesForCurrentThread();
        int chained = 0;
        foreach (HeapNode node in graph.Nodes)
        {
            foreach (HeapNode target in node.References)
            {
                chained += node.Type == link && target.Size == node.Size && target.Address != node.Address ? 1 : 0;
            }
        }

        long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
        Assert.Equal(ManyLinks - 1, chained);
        Assert.True(allocated < Self.MB, allocated);
    }

    [Test]
    public static void Graphs_that_nobody_disposes_cause_collections_and_are_freed()
    {
        KnownHeap.Build(ManyLinks);
        using var folder = new TempFolder();
        using (MemoryGraphResult result = Self.Capture())
        {
            result.SaveToDisk(folder["heap.gcdump"]);
        }

        long before = Self.SettledMemory();
        int collections = GC.CollectionCount(2);
        long growth = HoldGraphs(folder["heap.gcdump"]) - before;
        Assert.True(GC.CollectionCount(2) > collections, "The GC was not told of the native memory.");
        Assert.True(growth > 50 * Self.MB, growth);
        Assert.Eventually(() => Self.SettledMemory() - before is var left && left > growth / 4 ? $"{left} of {growth} bytes are still held." : null);
    }

    [Test]
    public static void An_await_resumes_while_the_pool_is_starved()
    {
        static async Task<long> CountAsync() =>
            Assert.Succeeded(await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId)).TypeOf<Marker>().Count;

        KnownHeap.Build();
        StarvePool();
        Assert.Equal(KnownHeap.Markers, CountAsync().Result);
    }

    [Test]
    public static void A_hundred_captures_with_random_cancels_and_a_starved_pool_leave_nothing_behind()
    {
        KnownHeap.Build();
        StarvePool();
        var random = new Random(2);
        var introspector = MemoryIntrospector.Create();

        // Cancels are spread over the time of a whole capture, so that they land in every phase.
        TimeSpan whole = Enumerable.Range(0, 3).Min(_ => TimeOneCapture());
        bool IsCancelled(double fraction)
        {
            using var cancel = new CancellationTokenSource();
            Task<MemoryGraphResult> capture = introspector.CollectMemoryGraphAsync(Environment.ProcessId, cancel.Token);
            _ = capture.Wait(whole * fraction);
            cancel.Cancel();
            using MemoryGraphResult result = capture.Result;
            if (!result.Cancelled)
            {
                KnownHeap.AssertExact(Assert.Succeeded(result));
            }

            return result.Cancelled;
        }

        _ = IsCancelled(0.5);
        Assert.Eventually(() => Self.LibraryThreads() == 0 ? null : "A thread outlived its job.");
        _ = Self.SettledMemory();
        (int threads, int descriptors, long memory) = (Self.Threads(), Self.Descriptors(), Self.SettledMemory());

        int cancelled = Enumerable.Range(0, 100).Count(_ => IsCancelled(random.NextDouble() * 1.2));
        Assert.True(cancelled > 0);
        _ = TimeOneCapture();

        // The runtime's tiered compiler starts and ends a thread of its own.
        Assert.Eventually(() => Self.LibraryThreads() > 0 || Self.Threads() > threads + 1 ? $"Threads went from {threads} to {Self.Threads()}." : null);
        Assert.Eventually(() => Self.Descriptors() > descriptors ? $"Descriptors went from {descriptors} to {Self.Descriptors()}." : null);
        Assert.Eventually(() => Self.SettledMemory() - memory is var growth && growth > 20 * Self.MB ? $"Memory grew by {growth} bytes." : null);
    }

    private static TimeSpan TimeOneCapture()
    {
        var clock = Stopwatch.StartNew();
        using MemoryGraphResult result = Self.Capture();
        TimeSpan elapsed = clock.Elapsed;
        KnownHeap.AssertExact(Assert.Succeeded(result));
        return elapsed;
    }

    /// <summary>Returns the working set while the graphs are held. They are garbage once it returns.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long HoldGraphs(string path)
    {
        MemoryGraph[] graphs = Enumerable.Range(0, 12).Select(_ => MemoryGraph.Load(path)).ToArray();
        long held = Environment.WorkingSet;
        GC.KeepAlive(graphs);
        return held;
    }

    /// <summary>Blocks every thread that the pool may have, for good.</summary>
    private static void StarvePool()
    {
        int threads = Environment.ProcessorCount;
        Assert.True(ThreadPool.SetMaxThreads(threads, threads));
        var blocked = new CountdownEvent(threads);
        for (int i = 0; i < threads; i++)
        {
            ThreadPool.QueueUserWorkItem(_ =>
            {
                blocked.Signal();
                Thread.Sleep(Timeout.Infinite);
            });
        }

        blocked.Wait();
    }
}
