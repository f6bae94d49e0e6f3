using System.Runtime;
using System.Runtime.CompilerServices;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>An app at the GC's hard limit, past it, and inside a NoGCRegion.</summary>
internal static class ScarcityTests
{
    private const string HardLimit = "DOTNET_GCHeapHardLimit=4000000 DOTNET_TieredCompilation=0";
    private const string Often = "HeapWatcher:CheckInterval=20ms";

    private static object[]? _hoard;

    [Test(AllRuntimes = true, Environment = HardLimit)]
    public static void The_GCs_hard_limit_is_a_limit_like_the_containers()
    {
        using var host = new Hosted(Often);
        WatchedApp.Leak(34_000);
        string line = host.Log.Await("Capturing");
        Assert.Contains("50% of the GC's hard limit", line);
        Assert.Contains("GC hard limit 64 MB", line);
        Assert.Contains("Receipts", host.Log.AwaitHolder());
    }

    [Test(AllRuntimes = true, Environment = HardLimit)]
    public static void Both_watchers_outlive_three_seconds_with_no_memory_and_the_heap_is_captured()
    {
        // With no share, only running out can cause the capture. The first baseline comes later, as it could take all of those seconds.
        using var host = new Hosted("HeapWatcher:CheckInterval=200ms", "HeapWatcher:LimitShares:0=0.9999", "CpuWatcher:CheckInterval=100ms", "CpuWatcher:SustainedFor=0", "CpuWatcher:ThresholdShare=0.1", "CpuWatcher:SampleDuration=200ms", "CpuWatcher:Cooldown=0", "CpuWatcher:MaxCapturesPerDay=1000");
        WatchedApp.Leak(20_000);
        Thread.Sleep(300);
        HeapWatcher watcher = host.Services.GetServices<IHostedService>().OfType<HeapWatcher>().Single();
        Assert.Equal(null, UnreportedFailureOf(watcher));
        RunOut(3000, () => HoardUntilMetBy(watcher));
        Assert.Contains("Receipts", host.Log.AwaitHolder());
        Assert.Contains("ran out of memory", host.Log["Capturing"][^1]);
        int profiles = host.Log["HotMethods"].Length;
        using var spinner = new Spinner();
        host.Log.Await("HotMethods", profiles + 1);
        Assert.True(!host.IsStopping);
    }

    [Test(AllRuntimes = true, Environment = HardLimit)]
    public static void A_first_wait_and_a_first_log_line_with_no_memory_break_no_type()
    {
        var (log, never) = (new RecordedLog(), new TaskCompletionSource().Task);
        Action[] steps = [() => never.Wait(20), () => log.Baseline("first"), () => log.Capturing("a", "b")];
        log.NoSuspect("so that the log itself has run", 0);
        Rehearsal.Run();
        RunOut(0, steps);
        Array.ForEach(steps, step => step());
        Assert.Equal("A baseline first.", log["Baseline"][^1]);
    }

    [Test(AllRuntimes = true, Environment = HardLimit)]
    public static void A_first_look_at_the_limit_with_no_memory_ends_no_host()
    {
        MemoryUsageResult reading = MemoryIntrospector.Create().MeasureMemoryAsync(Environment.ProcessId).Result;
        Rehearsal.Run();
        RunOut(0, () => MemoryLimit.OfGc(reading));
        Assert.Equal(64L << 20, MemoryLimit.OfGc(reading)?.LimitBytes);
    }

    [Test(Environment = HardLimit)]
    public static void Baselines_go_on_after_some_have_met_no_memory()
    {
        // They are due after 0.6 s, and at each doubling of that.
        using var host = new Hosted(Often, "HeapWatcher:LimitShares:0=0.9999");
        host.Log.Await("Baseline");
        RunOut(2000);
        Assert.Contains("was taken", host.Log.Await("Baseline", host.Log["Baseline"].Length + 1));
    }

    [Test(AllRuntimes = true, Environment = HardLimit)]
    public static async Task A_capture_and_a_request_that_end_with_no_memory_left_complete()
    {
        using var host = new Hosted();
        Task<SamplingProfileResult> capture = MemoryIntrospector.Create().CollectSamplingProfileAsync(Environment.ProcessId, TimeSpan.FromSeconds(1));
        var context = new DefaultHttpContext { RequestServices = host.Services, Request = { Headers = { ["X-Memory-Introspect"] = "1" }, QueryString = new("?seconds=1") } };
        Task request = CaptureEndpoint.ServeAsync(context, new Captures(new(), new WatcherMonitor()).Profile);
        Thread.Sleep(300);
        RunOut(3000);
        using SamplingProfileResult result = await capture;

        // Either may find a few bytes that the hoard has not.
        Assert.True(result.Success || result.Exception.Kind is MemoryIntrospectionErrorKind.OverBudget, result.Exception);
        await request;
        Assert.True(context.Response.StatusCode is StatusCodes.Status503ServiceUnavailable || context.Response.ContentLength > 0, context.Response.StatusCode);
    }

    [Test(AllRuntimes = true)]
    public static void A_baseline_leaves_a_NoGCRegion_alone()
    {
        Assert.True(GC.TryStartNoGCRegion(200 << 20));
        using var host = new Hosted(Often);
        Assert.Contains("taken by a survey", host.Log.Await("Baseline"));
        GC.EndNoGCRegion();
    }

    [Test(AllRuntimes = true)]
    public static void A_walk_waits_for_the_end_of_a_NoGCRegion()
    {
        Assert.True(GC.TryStartNoGCRegion(200 << 20));
        using var host = new Hosted("HeapWatcher:CheckInterval=100ms", "HeapWatcher:ThresholdBytes=1");
        Assert.Contains("NoGCRegion", host.Log.Await("CaptureWaits"));
        Thread.Sleep(1000);
        Assert.Equal(GCLatencyMode.NoGCRegion, GCSettings.LatencyMode);
        GC.EndNoGCRegion();
        host.Log.Await("FilesSaved");
    }

    /// <summary>Takes all memory for so long. Then it tries the steps, and lets go.</summary>
    private static void RunOut(int milliseconds, params Action[] steps)
    {
        Hoard(milliseconds);
        foreach (Action step in steps)
        {
            try
            {
                step();
            }
            catch (Exception error) when (error is OutOfMemoryException or TypeInitializationException)
            {
                // Only what it does afterwards counts.
            }
        }

        _hoard = null;
    }

    /// <summary>Takes all memory, and whatever comes free, for so long.</summary>
    private static void Hoard(int milliseconds)
    {
        for (long end = long.MaxValue, length = 1000; Environment.TickCount64 < end;)
        {
            try
            {
                object[] next = new object[length];
                next[0] = _hoard!;
                _hoard = next;
            }
            catch (OutOfMemoryException)
            {
                length = Math.Max(length / 10, 1);
                end = length == 1 ? Math.Min(end, Environment.TickCount64 + milliseconds) : end;
            }
        }
    }

    /// <summary>
    /// A check can stall behind the app's collections for seconds, and sees nothing if memory is back by then.
    /// The rounds are bounded, as a check whose job has failed learns that only once there is memory.
    /// </summary>
    private static void HoardUntilMetBy(WatcherThread watcher)
    {
        for (int round = 0; round < 50 && UnreportedFailureOf(watcher) is null; round++)
        {
            Thread.Sleep(200);
            Hoard(0);
        }
    }

    /// <summary>With no memory, the watcher can show it in no other way.</summary>
    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "_unreported")]
    private static extern ref Exception? UnreportedFailureOf(WatcherThread watcher);
}
