using System.Globalization;
using System.Runtime.InteropServices;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class HeapFindingTests
{
    private static readonly List<Reading[]> Readings = [];

    [Test(AllRuntimes = true)]
    public static void An_app_that_leaks_under_load_gets_its_holder_logged_and_keeps_answering()
    {
        using var folder = new TempFolder();
        using var app = new WatchedApp(folder.Root, options => options.ThresholdBytes = 30 << 20);
        WatchedApp.Leak(10_000);
        for (int request = 0; app.Lines("Saved").Length < 2 || app.Lines("Leak suspect").Length == 0; request++)
        {
            Assert.True(request < 2_000_000 && app.Errors.Length == 0, app.Log);
            // A slow capture must not let the leak fill the machine.
            app.Get(app.Lines("being captured").Length > app.Lines("Saved").Length ? "/" : "/buy");
        }

        app.Get("/");
        string finding = app.Lines("Leak suspect")[0];
        Assert.Contains("WatchedApp.Receipts", finding);
        Assert.Contains("objects, +", finding);
        Assert.Contains("Receipts", File.ReadAllText(Directory.GetFiles(folder.Root, "*.html")[0]));
        using MemoryGraph saved = MemoryGraph.Load(Directory.GetFiles(folder.Root, "*.gcdump")[0]);
        Assert.Contains("Receipts", saved.FindLeakSuspects()[0].ToString());
    }

    [Test]
    public static void One_capture_gives_the_largest_holders_in_each_mode_and_no_suspect()
    {
        WatchedApp.Leak(20_000);
        foreach ((string mode, string holder) in new[] { ("Walk", "static Receipts"), ("Snapshot", "WatchedApp.Receipts"), ("Auto", "WatchedApp.Receipts") })
        {
            using var host = new Hosted("HeapWatcher:ThresholdBytes=1", $"HeapWatcher:HeapCapture={mode}");
            host.Log.Await("FilesSaved");
            Assert.Contains(holder, host.Log["LargestHolder"].Single());
            Assert.Equal(0, host.Log["Suspect"].Length + host.Services.GetWatcherMonitor().Suspects.Count);
        }
    }

    [Test(AllRuntimes = true)]
    public static void Where_a_graph_would_not_fit_a_survey_names_the_holder_and_is_saved()
    {
        Grow(2_000_000);
        using var host = new Hosted("HeapWatcher:ThresholdBytes=1", "HeapWatcher:MemoryBudgetInMB=40");
        string[] files = host.Log.Await("FilesSaved")["Saved ".Length..].Split(", ");
        Assert.Contains("2,000,000 x", host.Log["LargestHolder"].Single());
        Assert.Contains("HeapFindingTests.Readings", host.Log["LargestHolder"].Single());
        Assert.Equal(".survey .html", string.Join(' ', files.Select(Path.GetExtension)));
        Assert.Contains("Readings", File.ReadAllText(files[1]));
        Assert.Equal(0, host.Log["GraphDoesNotFit"].Length);
    }

    [Test]
    public static void Native_growth_is_said_to_be_outside_the_GC_heap_and_gives_no_suspect()
    {
        const int Bytes = 300 << 20;
        using TempFolder folder = new(), cgroup = WatchedApp.StandInCgroup();
        WatchedApp.SetLimit(cgroup, 650 << 20);
        using var app = new WatchedApp(folder.Root, _ => { });
        // On Unix this is NativeMemory.Alloc, without the need for unsafe code.
        nint block = Marshal.AllocHGlobal(Bytes);
        for (int offset = 0; offset < Bytes; offset += 4096)
        {
            Marshal.WriteByte(block, offset, 1);
        }

        int collections = GC.CollectionCount(2);
        Assert.Contains("50% of the container's limit", app.Await(1, "outside the GC heap"));
        app.Stop();
        Assert.True(app.Lines("suspect", "captured").Length == 0, app.Log);
        Assert.Equal(collections, GC.CollectionCount(2));
    }

    [Test]
    public static void Steady_growth_fires_and_one_jump_does_not()
    {
        using var folder = new TempFolder();
        using var app = new WatchedApp(folder.Root, options => (options.GrowthWindow, options.GrowthBytes) = (TimeSpan.FromSeconds(1.2), 20 << 20));
        Thread.Sleep(500);
        // One array, so that the jump is sudden on a slow machine too.
        Readings.Add(new Reading[5 << 20]);
        Thread.Sleep(1500);
        Assert.True(app.Lines("steadily").Length == 0, app.Log);
        Readings.Clear();
        for (int step = 0; step < 600 && app.Lines("steadily").Length == 0; step++)
        {
            WatchedApp.Leak(1000);
            Thread.Sleep(20);
        }

        Assert.Contains("Receipts", app.Await(1, "Leak suspect"));
    }

    /// <summary>In megabytes. The first two are like a leaking web app whose collections are about a slice apart.</summary>
    [Test]
    public static void Garbage_that_lifts_some_floors_hides_no_steady_growth_and_makes_none()
    {
        Assert.Equal(81, RiseOf(233, 248, 249, 310, 274, 314));
        Assert.Equal(76, RiseOf(192, 209, 212, 246, 242, 268));
        Assert.Equal(100, RiseOf(100, 190, 130, 220, 160, 200));
        Assert.Equal(null, RiseOf(100, 110, 120, 130, 140, 163));
        Assert.Equal(null, RiseOf(100, 190, 100, 190, 100, 190));
        Assert.Equal(null, RiseOf(10, 100, 103, 300, 304, 308));
        Assert.Equal(null, RiseOf(100, 200, 300, 400, 500));

        static long? RiseOf(params long[] megabytes)
        {
            var floors = new Floors(TimeSpan.Zero, 6);
            Array.ForEach(megabytes, floor => floors.Note(floor << 20, TimeSpan.Zero));
            return floors.SteadyRise(64 << 20) >> 20;
        }
    }

    /// <summary>MEMORY_INTROSPECT_TEST_OBJECTS sets the size of the heap.</summary>
    [Test]
    public static void The_peak_stays_under_the_limit_at_each_share_and_each_leaves_a_finding()
    {
        int objects = int.Parse(Environment.GetEnvironmentVariable("MEMORY_INTROSPECT_TEST_OBJECTS") ?? "1500000", CultureInfo.InvariantCulture);
        using TempFolder folder = new(), cgroup = WatchedApp.StandInCgroup();
        Grow(objects);
        using var app = new WatchedApp(folder.Root, _ => { });
        double[] shares = [0.5, 0.65, 0.8];
        for (int round = 1; round <= shares.Length; round++)
        {
            Grow(objects / 50);
            File.WriteAllText("/proc/self/clear_refs", "5");
            long before = Status("VmRSS:"), limit = (long)(before / (shares[round - 1] + 0.01));
            WatchedApp.SetLimit(cgroup, limit);
            string ending = app.Await(round, "Saved", "could not be streamed");
            long peak = Status("VmHWM:");
            Console.WriteLine($"{shares[round - 1]}: resident {before >> 20} MB, peak {peak >> 20} MB, limit {limit >> 20} MB. {ending}");
            Assert.True(peak < limit, app.Log);
            Assert.Contains($"passed {shares[round - 1] * 100:0}%", app.Await(round, "being captured"));
            Assert.Contains("Readings", app.Await(round, "Leak suspect", "Largest holders", "types", "could not be streamed"));
        }

        app.Get("/");
    }

    [Test]
    public static void A_graph_that_does_not_fit_is_streamed_and_the_types_that_grew_are_logged()
    {
        using var folder = new TempFolder();
        // Three million references take 36 MB in the walk, which the buffer holds however slow its
        // reader is, and 24 MB in a graph, which is more than the half of the budget that it gets.
        var shared = new Reading(0, 0);
        Readings.AddRange(Enumerable.Range(0, 3000).Select(_ => Enumerable.Repeat(shared, 1000).ToArray()));
        using var app = new WatchedApp(folder.Root, options => (options.ThresholdBytes, options.MemoryBudgetInMB, options.HeapCapture) = (1, 46, HeapCaptureMode.Walk));
        Assert.Contains(".nettrace", app.Await(1, "Saved", "could not be streamed"));
        Assert.Contains("3,000 x Reading[]", app.Await(1, "The largest types"));
        WatchedApp.Leak(15_000);
        Assert.Contains(".nettrace", app.Await(2, "Saved", "could not be streamed"));
        Assert.Contains("x Receipt", app.Await(1, "The types that grew"));
        Assert.Equal(1, app.Lines("does not fit").Length);
        using MemoryGraph saved = MemoryGraph.Load(Directory.GetFiles(folder.Root, "*.nettrace").Min()!);
        Assert.Contains("static Readings", saved.FindLeakSuspects()[0].ToString());
    }

    [Test]
    public static void Where_not_even_the_buffer_fits_the_figures_and_the_last_suspect_are_logged()
    {
        using var folder = new TempFolder();
        File.Copy(HeapStateTests.StoredState, folder["heap-watcher.json"]);
        Grow(1_500_000);
        using var app = new WatchedApp(folder.Root, options => (options.ThresholdBytes, options.MemoryBudgetInMB) = (1, 1));
        string line = app.Await(1, "could not be streamed", "Saved");
        Assert.Contains("GC heap", line);
        Assert.Contains("static SentInvoices", line);
        app.Get("/");
        app.Stop();
        Assert.Equal("heap-watcher.json", string.Join(' ', Directory.GetFileSystemEntries(folder.Root).Select(Path.GetFileName).Where(name => name != ".heap-watcher.lock")));
    }

    [Test]
    public static void Invalid_options_fail_at_start_by_name()
    {
        using var folder = new TempFolder();
        var error = Assert.Throws<OptionsValidationException>(() => _ = new WatchedApp(folder.Root, options => (options.LimitShares, options.MaxCapturesPerDay) = ([80], 0)));
        Assert.Contains("LimitShares", error.Message);
        Assert.Contains("MaxCapturesPerDay", error.Message);
    }

    private static void Grow(int objects)
    {
        for (int made = 0; made < objects; made += 1000)
        {
            Readings.Add([.. Enumerable.Range(0, 1000).Select(number => new Reading(number, made))]);
        }
    }

    private static long Status(string key) => long.Parse(
        File.ReadLines("/proc/self/status").First(line => line.StartsWith(key, StringComparison.Ordinal))[key.Length..^2], CultureInfo.InvariantCulture) << 10;

    private sealed record Reading(long Sensor, long Value);
}
