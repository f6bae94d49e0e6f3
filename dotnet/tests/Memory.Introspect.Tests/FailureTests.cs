using System.Diagnostics;
using System.Net.Sockets;

namespace Memory.Introspect.Tests;

internal static class FailureTests
{
    [Test]
    public static void A_heap_over_the_node_cap_fails_and_names_the_option()
    {
        KnownHeap.Build();
        using MemoryGraphResult result = Self.Capture(new() { MaxNodeCount = 1_000 });
        Assert.Contains("MaxNodeCount", Assert.Failed(MemoryIntrospectionErrorKind.NodeLimit, result));
        Assert.Equal(result.Exception, Assert.Throws<InvalidOperationException>(() => result.SaveToDisk("never.gcdump")).InnerException);
    }

    [Test]
    public static void A_budget_far_below_the_need_fails_and_the_host_lives()
    {
        const int Links = 1_000_000;
        KnownHeap.Build(Links);
        Assert.Contains("MemoryBudgetInMB", Assert.Failed(MemoryIntrospectionErrorKind.OverBudget, Self.Capture(new() { MemoryBudgetInMB = 4 })));

        using var folder = new TempFolder();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        KnownHeap.AssertExact(graph, Links);
        graph.SaveToDisk(folder["big.gcdump"]);
        var error = Assert.Throws<MemoryIntrospectionException>(() => MemoryGraph.Load(folder["big.gcdump"], memoryBudgetInMB: 4));
        Assert.Equal(MemoryIntrospectionErrorKind.OverBudget, error.Kind);
    }

    [Test]
    public static async Task An_absent_process_is_a_failure_that_names_its_id() =>
        Assert.Contains($"{int.MaxValue}", Assert.Failed(MemoryIntrospectionErrorKind.ProcessNotFound, await MemoryIntrospector.Create().CollectMemoryGraphAsync(int.MaxValue)));

    [Test]
    public static async Task A_token_that_is_already_cancelled_leaves_the_target_alone()
    {
        int collections = GC.CollectionCount(2);
        MemoryGraphResult result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId, new CancellationToken(canceled: true));
        Assert.Failed(MemoryIntrospectionErrorKind.Cancelled, result);
        Assert.Equal((collections, TimeSpan.Zero), (GC.CollectionCount(2), result.Pause));
    }

    /// <summary>The target is another process, since no managed code of the target runs inside its walk.</summary>
    [Test(AllRuntimes = true)]
    public static async Task After_a_cancel_inside_a_walk_the_next_capture_is_exact()
    {
        using var target = new FixtureProcess("heap", "--objects", "2000000");
        var introspector = MemoryIntrospector.Create();
        MemoryGraphResult cancelled;
        int attempts = 0;
        do
        {
            // On a busy machine a whole walk can fall between two reports.
            using var cancel = new CancellationTokenSource();
            var progress = new InlineProgress(value =>
            {
                if (value.Phase == "walking")
                {
                    cancel.Cancel();
                }
            });
            cancelled = await introspector.CollectMemoryGraphAsync(target.Id, progress, cancel.Token);
            cancelled.Dispose();
        }
        while (cancelled.Success && ++attempts < 5);

        Assert.Failed(MemoryIntrospectionErrorKind.Cancelled, cancelled);
        using MemoryGraph graph = Assert.Succeeded(await introspector.CollectMemoryGraphAsync(target.Id));
        Assert.Equal(1_000_000, graph.TypeNamed("Fixture.Order").Count);
    }

    [Test]
    public static async Task A_silent_target_is_timeouted_but_not_before_the_floor()
    {
        if (OperatingSystem.IsWindows())
        {
            throw new SkipException("This test listens on a Unix socket.");
        }

        using var folder = new TempFolder();
        using var silent = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        silent.Bind(new UnixDomainSocketEndPoint(folder["port"]));
        silent.Listen();
        var options = new MemoryIntrospectorOptions { DiagnosticPort = folder["port"], Timeout = TimeSpan.FromMilliseconds(1) };
        Assert.Failed(MemoryIntrospectionErrorKind.Timeout, await new MemoryIntrospector(options, timeoutMs: 200).CollectMemoryGraphAsync(0));

        using var cancel = new CancellationTokenSource(TimeSpan.FromMilliseconds(500));
        Assert.Failed(MemoryIntrospectionErrorKind.Cancelled, await MemoryIntrospector.Create(options).CollectMemoryGraphAsync(0, cancel.Token));
        Assert.Equal(30_000u, options.TimeoutMs);
        Assert.Equal(600_000u, new MemoryIntrospectorOptions { Timeout = TimeSpan.FromMinutes(10) }.TimeoutMs);
    }

    [Test]
    public static void Options_out_of_range_throw_at_the_call_and_are_named()
    {
        static string? Rejected(MemoryIntrospectorOptions options) => Assert.Throws<ArgumentOutOfRangeException>(() => MemoryIntrospector.Create(options)).ParamName;
        Assert.Equal("Timeout", Rejected(new() { Timeout = TimeSpan.FromSeconds(-5) }));
        Assert.Equal("MaxNodeCount", Rejected(new() { MaxNodeCount = 0 }));
        Assert.Equal("CircularBufferSizeInMB", Rejected(new() { CircularBufferSizeInMB = -1 }));
        Assert.Equal("MemoryBudgetInMB", Rejected(new() { MemoryBudgetInMB = 0 }));
        Assert.Equal("processId", Assert.Throws<ArgumentOutOfRangeException>(() => MemoryIntrospector.Create().CollectMemoryGraphAsync(0)).ParamName);
    }

    [Test]
    public static async Task Extreme_options_work_and_later_changes_have_no_effect()
    {
        KnownHeap.Build();
        foreach (TimeSpan timeout in new[] { Timeout.InfiniteTimeSpan, TimeSpan.MaxValue })
        {
            var options = new MemoryIntrospectorOptions { Timeout = timeout, MaxNodeCount = int.MaxValue, MemoryBudgetInMB = int.MaxValue, DiagnosticPort = "" };
            var introspector = MemoryIntrospector.Create(options);
            options.MaxNodeCount = 1;
            KnownHeap.AssertExact(Assert.Succeeded(await introspector.CollectMemoryGraphAsync(Environment.ProcessId)));
        }
    }

    /// <summary>Runs again from a copy of the app that lacks the library, and does its checks there.</summary>
    [Test(AllRuntimes = true)]
    public static void A_missing_native_library_is_named_with_its_platform()
    {
        if (Directory.GetFiles(AppContext.BaseDirectory, "*memory_introspect*").Length == 0)
        {
            var error = Assert.Throws<MemoryIntrospectionException>(() => MemoryIntrospector.Create());
            Assert.Equal(MemoryIntrospectionErrorKind.Unsupported, error.Kind);
            Assert.True(System.Text.RegularExpressions.Regex.IsMatch(error.Message, "for linux(-musl)?-(x64|arm64) is missing"), error.Message);
            return;
        }

        using var folder = new TempFolder();
        foreach (string file in Directory.GetFiles(AppContext.BaseDirectory, "Memory.Introspect.*"))
        {
            File.Copy(file, folder[Path.GetFileName(file)]);
        }

        // Cargo puts its build folder, and so the library, on the loader's path.
        Environment.SetEnvironmentVariable("LD_LIBRARY_PATH", null);
        Environment.SetEnvironmentVariable("DYLD_FALLBACK_LIBRARY_PATH", null);
        Environment.SetEnvironmentVariable("PATH", "");
        using Process copy = Dotnet.Start(folder["Memory.Introspect.Tests.dll"], "--run", $"{nameof(FailureTests)}.{nameof(A_missing_native_library_is_named_with_its_platform)}");
        copy.WaitForExit();
        Assert.Equal(0, copy.ExitCode);
    }
}
