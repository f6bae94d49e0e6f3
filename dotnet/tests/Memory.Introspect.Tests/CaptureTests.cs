using System.Diagnostics.Tracing;
using System.Runtime;

namespace Memory.Introspect.Tests;

internal static class CaptureTests
{
    [Test(AllRuntimes = true, Environment = "DOTNET_gcServer=0")]
    public static void A_self_capture_is_exact_with_workstation_gc() => AssertExactSelfCapture(serverGc: false);

    [Test(AllRuntimes = true, Environment = "DOTNET_gcServer=1")]
    public static void A_self_capture_is_exact_with_server_gc_needs_two_cores()
    {
        if (Environment.ProcessorCount == 1)
        {
            throw new SkipException("Server GC needs two processors.");
        }

        AssertExactSelfCapture(serverGc: true);
    }

    [Test(AllRuntimes = true)]
    public static async Task A_capture_of_another_process_is_exact()
    {
        using var target = new FixtureProcess("heap");
        using MemoryGraphResult result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(target.Id);
        MemoryGraph graph = Assert.Succeeded(result);
        Assert.Equal(1_000, graph.TypeNamed("Fixture.CacheEntry").Count);
        Assert.Equal(1, graph.TypeNamed("Fixture.Größe日本").Count);
    }

    [Test]
    public static async Task A_diagnostic_port_takes_the_place_of_the_process_id()
    {
        if (OperatingSystem.IsWindows())
        {
            throw new SkipException("This test looks for a Unix socket.");
        }

        KnownHeap.Build();
        string port = Directory.GetFiles(Path.GetTempPath(), $"dotnet-diagnostic-{Environment.ProcessId}-*-socket").MaxBy(File.GetLastWriteTimeUtc)!;
        using MemoryGraphResult result = await MemoryIntrospector.Create(new() { DiagnosticPort = port }).CollectMemoryGraphAsync(0);
        KnownHeap.AssertExact(Assert.Succeeded(result));
    }

    [Test]
    public static void The_options_for_a_large_heap_give_the_same_graph()
    {
        KnownHeap.Build();
        using MemoryGraphResult result = Self.Capture(new()
        {
            ExpectLargeGraph = true,
            MaxNodeCount = 50_000_000,
            CircularBufferSizeInMB = 2048,
            Timeout = TimeSpan.FromMinutes(10),
        });
        KnownHeap.AssertExact(Assert.Succeeded(result));
    }

    [Test(AllRuntimes = true)]
    public static void Five_captures_beside_a_runtime_listener_all_have_names()
    {
        KnownHeap.Build();
        using var listener = new GcListener();
        for (int i = 0; i < 5; i++)
        {
            using MemoryGraphResult result = Self.Capture();
            KnownHeap.AssertExact(Assert.Succeeded(result));
            Assert.True(result.Warnings.All(warning => warning.Kind != "unnamedTypes"), string.Join(' ', result.Warnings));
        }

        Assert.Eventually(() => listener.Heard ? null : "The listener heard no event, so it tested nothing.");
    }

    [Test(AllRuntimes = true)]
    public static async Task Two_captures_at_once_are_both_exact()
    {
        KnownHeap.Build();
        Task<MemoryGraphResult> Start() => MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId);
        foreach (MemoryGraphResult result in await Task.WhenAll(Start(), Start()))
        {
            KnownHeap.AssertExact(Assert.Succeeded(result));
        }
    }

    [Test]
    public static async Task Progress_is_reported_off_the_pool_and_before_the_result()
    {
        KnownHeap.Build();
        var reports = new List<(CaptureProgress Progress, Thread Thread, bool OnPool)>();
        var progress = new InlineProgress(value => reports.Add((value, Thread.CurrentThread, Thread.CurrentThread.IsThreadPoolThread)));
        using MemoryGraphResult result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId, progress);
        MemoryGraph graph = Assert.Succeeded(result);
        Assert.True(reports.All(report => !report.OnPool && report.Thread == reports[0].Thread && report.Progress.Phase != ""));
        Assert.Equal(graph.NodeIndexLimit, reports[^1].Progress.Objects);
        Assert.True(reports[^1].Progress.Bytes > 0);
    }

    [Test]
    public static async Task A_progress_handler_that_throws_costs_only_a_warning()
    {
        KnownHeap.Build();
        int calls = 0;
        var progress = new InlineProgress(_ => throw new InvalidOperationException($"call {++calls}"));
        using MemoryGraphResult result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId, progress);
        KnownHeap.AssertExact(Assert.Succeeded(result));
        Assert.Contains("call 1", result.Warnings.Single(warning => warning.Kind == "progressHandler").Message);
        Assert.Equal(1, calls);
    }

    /// <summary>The way that most hosts use the package: a loop that never disposes a result, and ends by its token.</summary>
    [Test]
    public static async Task A_watcher_loop_saves_a_file_each_round_until_it_is_stopped()
    {
        KnownHeap.Build();
        using var folder = new TempFolder();
        using var stop = new CancellationTokenSource();
        var introspector = MemoryIntrospector.Create();
        var gauges = new List<(int Nodes, long Bytes)>();
        while (true)
        {
            var result = await introspector.CollectMemoryGraphAsync(Environment.ProcessId, stop.Token);
            if (!result.Success)
            {
                Assert.True(result.Cancelled && !result.Timeouted && !result.NoHeapFound, result.Exception);
                break;
            }

            result.SaveToDisk(folder[$"{gauges.Count}.gcdump"]);
            var graph = result.Graph;
            graph.AllowReading();
            gauges.Add((graph.NodeIndexLimit, graph.TotalSize));
            if (gauges.Count == 2)
            {
                stop.Cancel();
            }
        }

        Assert.Equal(2, Directory.GetFiles(folder.Root).Length);
        for (int round = 0; round < 2; round++)
        {
            using var saved = MemoryGraph.Load(folder[$"{round}.gcdump"]);
            Assert.Equal(gauges[round], (saved.NodeIndexLimit, saved.TotalSize));
        }
    }

    private static void AssertExactSelfCapture(bool serverGc)
    {
        Assert.Equal(serverGc, GCSettings.IsServerGC);
        KnownHeap.Build();
        using MemoryGraphResult result = Self.Capture();
        KnownHeap.AssertExact(Assert.Succeeded(result));
        Assert.True(result.Pause > TimeSpan.Zero);
        Assert.True(result.Warnings.Count == 0, string.Join(' ', result.Warnings));
    }

    private sealed class GcListener : EventListener
    {
        private volatile bool _heard;

        public bool Heard => _heard;

        protected override void OnEventSourceCreated(EventSource eventSource)
        {
            if (eventSource.Name == "Microsoft-Windows-DotNETRuntime")
            {
                EnableEvents(eventSource, EventLevel.Informational, (EventKeywords)0x1);
            }
        }

        protected override void OnEventWritten(EventWrittenEventArgs eventData) => _heard = true;
    }
}
