using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using System.Threading.Channels;
using Gallery;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Diagnostics.HealthChecks;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>Baselines, the suspects that they give an alarm, and the end of those.</summary>
internal static class HeapSeriesTests
{
    private const int AlarmBytes = 400 << 20;

    /// <summary>A hundred times as fast as the defaults.</summary>
    private static readonly string[] Clock = ["HeapWatcher:CheckInterval=100ms", "HeapWatcher:Cooldown=3s", $"HeapWatcher:ThresholdBytes={AlarmBytes}"];
    private static readonly List<byte[]> Slow = [], Fast = [];

    [Test]
    public static void The_shop_logs_its_three_leaks_at_the_first_alarm_and_they_lapse_with_the_load()
    {
        (RecordedLog log, WebApplication app) = RunShopUntilAlarm(isFixed: false);
        var suspects = log.FieldsOf("Suspect");
        Assert.Equal("6b83e5ab 2d004bc0 addf2ef1", string.Join(' ', suspects.Select(it => it["SuspectId"])), string.Join('\n', log["Suspect"].Concat(log["CaptureWarned"])));
        Assert.Equal((1, "Gallery.PricingService"), (suspects[0]["Rank"], suspects[0]["TypeName"]));
        Assert.True(suspects.All(it => it["BytesDelta"] is long and > 0 && it["Count"] is long and > 0 && it["Path"] is string));
        Array.ForEach(log["Suspect"], line => Assert.True(line.Length < 550, line));
        Assert.Equal(0, log["LargestHolder"].Length);
        Assert.Equal(HealthStatus.Degraded, HealthOf(app));
        log.Await("SuspectLapsed", 3);
        Assert.Equal(HealthStatus.Healthy, HealthOf(app));
        app.StopAsync().Wait();
    }

    [Test]
    public static void With_tracking_the_shops_two_larger_leaks_are_logged_with_a_line_that_makes_them()
    {
        (RecordedLog log, WebApplication app) = RunShopUntilAlarm(isFixed: false, isTracked: true);
        Assert.Equal(3, log["Suspect"].Length, string.Join('\n', log["Suspect"]));
        string SitesOf(string id) => log["Suspect"].Single(line => line.Contains(id)).Split("Allocated at or called from", 2)[^1];
        Assert.True(Regex.IsMatch(SitesOf("6b83e5ab"), @"\.cs:\d+ in Gallery\.(Payload|PricingService)\.\.ctor"), SitesOf("6b83e5ab"));
        Assert.True(Regex.IsMatch(SitesOf("2d004bc0"), @"Shop\.cs:\d+ in Gallery\.OrderWorker\.ExecuteAsync"), SitesOf("2d004bc0"));
        app.StopAsync().Wait();
    }

    [Test]
    public static void The_fixed_shop_logs_no_suspect_and_stays_healthy()
    {
        (RecordedLog log, WebApplication app) = RunShopUntilAlarm(isFixed: true);
        Assert.Equal("", string.Join('\n', log["Suspect"]));
        Assert.Contains("compared: 2", log["NoSuspect"].Single());
        Assert.Contains("Catalog", log["LargestHolder"][0]);
        Assert.Equal(HealthStatus.Healthy, HealthOf(app));
        app.StopAsync().Wait();
    }

    [Test]
    public static void An_old_slow_leak_hides_no_young_fast_one_and_outlasts_it()
    {
        using var host = new Hosted(Clock);
        using var leaking = new Timer(_ => AddTo(Slow, 10), null, 0, 20);
        host.Log.Await("Baseline", 2);
        Thread.Sleep(3000);
        AddTo(Fast, 100_000);
        RaiseAlarm(host.Log);
        Assert.Equal(2, host.Log["Suspect"].Length, string.Join('\n', host.Log["Suspect"]));
        Assert.Contains(".Fast ", host.Log["Suspect"][0]);
        Assert.Contains(".Slow ", host.Log["Suspect"][1]);
        host.Log.Await("SuspectLapsed");
        Assert.Contains(".Slow ", host.Services.GetWatcherMonitor().Suspects.Single().ToString());
    }

    [Test]
    public static void A_suspect_does_not_lapse_while_its_objects_grow_under_another_id()
    {
        (var monitor, var log) = (new WatcherMonitor(), new RecordedLog());
        var suspects = new StandingSuspects(TimeSpan.FromSeconds(1), monitor, log);
        (LeakSuspect first, LeakSuspect second) = (SuspectOf(Slow), SuspectOf(Fast));
        Assert.True(first.Id != second.Id && first.TypeName == second.TypeName);
        suspects.Replace([first], TimeSpan.Zero, TimeSpan.FromSeconds(1));
        suspects.KeepOnly([second]);
        Assert.Equal(first, monitor.Suspects.Single());
        suspects.KeepOnly([]);
        Assert.Contains(first.Id, log["SuspectLapsed"].Single());

        static LeakSuspect SuspectOf(List<byte[]> holder)
        {
            AddTo(holder, 50_000);
            using MemoryGraphResult result = MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId).Result;
            holder.Clear();
            return result.Graph!.FindLeakSuspects()[0];
        }
    }

    [Test]
    public static void A_little_growth_in_the_warm_up_is_only_a_note()
    {
        AddTo(Slow, 200_000);
        using var host = new Hosted("HeapWatcher:CheckInterval=2s", "HeapWatcher:Cooldown=0", "HeapWatcher:ThresholdBytes=1");
        host.Log.Await("FilesSaved");
        AddTo(Slow, 10_000);
        RaiseAlarm(host.Log, 2);
        Assert.Equal("", string.Join('\n', host.Log["Suspect"]));
        Assert.True(host.Log["CaptureWarned"].Any(line => line.Contains("+10,000 objects") && line.Contains("too early")));
    }

    [Test]
    public static void With_walks_a_small_heap_gets_a_baseline_and_a_flat_one_ends_the_suspicion()
    {
        using var host = new Hosted([.. Clock, "HeapWatcher:HeapCapture=Walk"]);
        AddTo(Fast, 100);
        Assert.Contains("taken by a walk", host.Log.Await("Baseline"));
        AddTo(Fast, 300_000);
        RaiseAlarm(host.Log);
        Assert.Contains("static Fast", host.Log["Suspect"][0]);
        host.Log.Await("SuspectLapsed");
        Assert.Equal(0, host.Services.GetWatcherMonitor().Suspects.Count);
    }

    [Test]
    public static void A_survey_that_was_unsupported_is_tried_again_at_the_next_baseline()
    {
        using var folder = new TempFolder();
        string Deploy(string file)
        {
            File.CreateSymbolicLink(folder[file], Path.Combine(AppContext.BaseDirectory, file));
            return folder[file];
        }

        nint library = NativeLibrary.Load(Deploy("libmemory_introspect.so"));
        NativeLibrary.SetDllImportResolver(typeof(MemoryIntrospector).Assembly, (_, _, _) => library);
        using var host = new Hosted([.. Clock, "HeapWatcher:HeapCapture=Snapshot"]);
        Assert.Contains("is missing", host.Log.Await("Baseline"));
        _ = Deploy("memory-introspect-helper");
        Assert.Contains("taken by a survey", host.Log.Await("Baseline", host.Log["Baseline"].Length + 1));
    }

    [Test]
    public static void A_series_never_ends_in_an_interval_that_is_much_the_shorter()
    {
        Assert.Equal("", Chosen(3));
        Assert.Equal("5", Chosen(6, 5));
        Assert.Equal("5", Chosen(11, 5, 10));
        Assert.Equal("5", Chosen(8, 0, 5));
        Assert.Equal("5 10", Chosen(14, 5, 10));
        Assert.Equal("10 20", Chosen(41, 5, 10, 20, 40));
        Assert.Equal("20 40", Chosen(6000, 5, 10, 20, 40));

        static string Chosen(int now, params int[] times) =>
            string.Join(' ', HeapHistory.Choose([.. times.Select(it => TimeSpan.FromMinutes(it))], TimeSpan.FromMinutes(now)).Select(index => times[index]));
    }

    [Test]
    public static void A_long_path_keeps_its_root_its_end_and_each_field()
    {
        string[] path = ["static Root", .. Enumerable.Range(0, 30).Select(it => $"Step{it}<{new string('T', 300)}>.field{it}"), "Item\n"];
        string line = HeapLog.Short(path);
        Assert.True(line.Length < 260 && line.StartsWith("static Root -> ... -> Step28<", StringComparison.Ordinal) && line.EndsWith(">.field29 -> Item ", StringComparison.Ordinal), line);
        Assert.Equal("a -> b", HeapLog.Short(["a", "b"]));
    }

    private static void AddTo(List<byte[]> list, int count)
    {
        lock (list)
        {
            list.AddRange(Enumerable.Range(0, count).Select(_ => new byte[200]));
        }
    }

    private static HealthStatus HealthOf(WebApplication app) => app.Services.GetRequiredService<HealthCheckService>().CheckHealthAsync().Result.Status;

    /// <summary>With garbage that is never touched, so that the moment is the test's to choose.</summary>
    private static void RaiseAlarm(RecordedLog log, int number = 1)
    {
        while (log["Capturing"].Length < number)
        {
            MakeGarbage();
            Thread.Sleep(300);
        }

        log.Await("FilesSaved", number);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void MakeGarbage() => GC.KeepAlive(GC.GetTotalMemory(false) < AlarmBytes ? GC.AllocateUninitializedArray<byte>(AlarmBytes) : null);
    }

    private static (RecordedLog, WebApplication) RunShopUntilAlarm(bool isFixed, bool isTracked = false)
    {
        (Case.IsFixed, var shop, var log, var folder) = (isFixed, new Shop(), new RecordedLog(), new TempFolder());
        WebApplication app = shop.Start(builder =>
        {
            Hosted.Configure(builder, folder, log, [.. Clock, $"HeapWatcher:TrackAllocations={isTracked}"]);
            builder.Services.AddHeapWatcher().AddHealthChecks().AddMemoryIntrospect();
        });
        app.Lifetime.ApplicationStopped.Register(folder.Dispose);

        // At an even pace, through two baselines and for as long again.
        var clock = Stopwatch.StartNew();
        int served = 0;
        for (TimeSpan? end = null; !(clock.Elapsed > end); Thread.Sleep(20))
        {
            for (; served < clock.ElapsedMilliseconds / 20; served += 4)
            {
                shop.Load(served, 4);

                // So short a run would else leak too little by its orders to be sure of a sample.
                for (int order = 0; isTracked && order < 40; order++)
                {
                    app.Services.GetRequiredService<Channel<OrderJob>>().Writer.WriteAsync(new(order, "bulk")).AsTask().Wait();
                }
            }

            end ??= log["Baseline"].Length >= 2 ? clock.Elapsed * 1.5 : null;
            Assert.True(clock.Elapsed.TotalMinutes < 2);
        }

        RaiseAlarm(log);
        return (log, app);
    }
}
