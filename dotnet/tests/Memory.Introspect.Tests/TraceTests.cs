using System.Diagnostics.Tracing;

namespace Memory.Introspect.Tests;

internal static class TraceTests
{
    private static readonly MemoryIntrospector Introspector = MemoryIntrospector.Create();
    private static readonly TimeSpan Hour = TimeSpan.FromHours(1);

    [Test]
    public static async Task A_trace_stops_on_its_event_and_its_file_gives_both_reports()
    {
        using var folder = new TempFolder();
        using var source = new Signals();
        Task<TraceResult> tracing = Introspector.CollectTraceAsync(Environment.ProcessId, folder["a.nettrace"], new()
        {
            Providers = { source.Name },
            ClrEvents = "gc",
            ClrEventLevel = EventLevel.Verbose,
            StoppingEventProviderName = source.Name,
            StoppingEventName = nameof(Signals.Done),
            StoppingEventPayloadFilter = "step:2",
        });
        Assert.Eventually(() => source.IsEnabled() ? null : "The trace never began.");
        Work();
        source.Done(2);

        TraceResult result = await tracing;
        Assert.True(result is { Success: true, Ending: TraceEnding.Event, EventsLost: 0, EventCount: > 0 }, result.Exception);
        Assert.Equal(new FileInfo(folder["a.nettrace"]).Length, result.Bytes);
        AssertShowsWork(AllocationReport.Load(result.Path));
        AssertShowsWork(GcPauseReport.Load(result.Path));
    }

    [Test]
    public static async Task Cancelling_keeps_a_trace_and_gives_the_live_reports_so_far()
    {
        using var folder = new TempFolder();
        using var cancel = new CancellationTokenSource();
        using var sessions = new Signals();
        Task<TraceReportResult<AllocationReport>> allocations = Introspector.CollectAllocationsAsync(Environment.ProcessId, Hour, cancel.Token);
        Task<TraceReportResult<GcPauseReport>> pauses = Introspector.CollectGcPausesAsync(Environment.ProcessId, Hour, cancel.Token);
        Task<TraceResult> tracing = Introspector.CollectTraceAsync(Environment.ProcessId, folder["a.nettrace"], new() { Providers = { sessions.Name } }, cancel.Token);
        Assert.Eventually(() => sessions.IsEnabled() ? null : "The trace never began.");

        // Nothing announces the other two sessions, so the work goes on for a while.
        for (int round = 0; round < 20; round++)
        {
            Work();
            await Task.Delay(100);
        }

        cancel.Cancel();
        TraceResult trace = await tracing;
        Assert.True(trace is { Success: true, Cancelled: false, Ending: TraceEnding.Cancelled }, $"{trace.Ending} {trace.Exception} {string.Join(' ', trace.Warnings)}");
        Assert.True(File.Exists(trace.Path));
        Assert.Equal(TraceEnding.Cancelled, (await pauses).Ending);
        AssertShowsWork((await allocations).Report);
        AssertShowsWork((await pauses).Report);
    }

    [Test]
    public static async Task A_malformed_provider_fails_and_a_duration_of_zero_throws()
    {
        using var folder = new TempFolder();
        TraceResult result = await Introspector.CollectTraceAsync(Environment.ProcessId, folder["a"], new() { Providers = ["Shop:0x1:loud"] });
        Assert.True(result is { Ending: TraceEnding.None, Exception.Kind: MemoryIntrospectionErrorKind.InvalidArgument });
        Assert.Contains("level \"loud\"", result.Exception.Message);
        Assert.Throws<ArgumentOutOfRangeException>(() => Introspector.CollectGcPausesAsync(Environment.ProcessId, TimeSpan.Zero));
        Assert.Throws<MemoryIntrospectionException>(() => AllocationReport.Load(folder["a"]));
    }

    private static void Work()
    {
        GC.KeepAlive(new double[1_000_000]);
        GC.Collect();
    }

    private static void AssertShowsWork(AllocationReport report)
    {
        Assert.True(report.Types[0] is { Name: "System.Double[]", Heap: ObjectHeap.Large, Bytes: >= 8_000_000 }, report.Types[0]);
        Assert.True(report.Stacks[0].Frames.Any(frame => frame.Contains("TraceTests.Work", StringComparison.Ordinal)));
        Assert.Equal(report.Bytes, report.SmallBytes + report.LargeBytes + report.PinnedBytes);
    }

    private static void AssertShowsWork(GcPauseReport report)
    {
        Assert.True(report.Collections.Any(it => it is { Reason: "induced", Generation: 2, Kind: "blocking", Pause.Ticks: > 0 }));
        Assert.True(report.P50 > TimeSpan.Zero && report.P50 <= report.Max && report.Max <= report.TotalPause && report.TotalPause < report.Duration);
    }

    [EventSource(Name = "Tests-Signals")]
    private sealed class Signals : EventSource
    {
        [Event(1)]
        public void Done(int step) => WriteEvent(1, step);
    }
}
