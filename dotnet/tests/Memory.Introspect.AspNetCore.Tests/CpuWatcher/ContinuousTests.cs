using System.Collections.Concurrent;
using System.IO.Compression;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class ContinuousTests
{
    [Test]
    public static void A_spike_is_reported_from_the_samples_that_were_taken_before_it_was_noticed()
    {
        using var folder = new TempFolder();
        var shipped = new ConcurrentQueue<string>();
        using var watched = new CpuWatched(Shipping(folder.Root, shipped), "Continuous=true", "Window=10m", "SustainedFor=1h", "SampleDuration=10m");
        Assert.Eventually(() => File.ReadAllText("/proc/self/timers").Length > 0 ? null : "no timers");
        using (new Spinner())
        {
            Thread.Sleep(3000);
        }

        // However crowded the machine is, the work above was no spike.
        watched.Options.ThresholdShare = 1;
        Thread.Sleep(1000);
        (watched.Options.ThresholdShare, watched.Options.SustainedFor) = (double.Epsilon, TimeSpan.FromSeconds(1.5));
        using (new Spinner(Spike))
        {
            Assert.Contains("ContinuousTests.Spike", watched.Log.Await("HotMethods"));
        }

        Assert.Eventually(() => shipped.Count == 2 ? null : "nothing was shipped");
        Assert.True(!File.ReadAllText(shipped.First()).Contains("Spinner.Spin"));
        using var whole = SamplingProfile.Load(shipped.Last());
        Assert.Contains("Spinner.Spin", string.Join('\n', whole.TopMethods));
    }

    [Test]
    public static void Each_window_is_shipped_as_pprof_and_none_pushes_a_report_out()
    {
        using var folder = new TempFolder();
        string[] old = [folder["cpu-20200101T000000000Z-1.nettrace"], folder["cpu-20210101T000000000Z-1.pprof"]];
        Array.ForEach(old, file => File.WriteAllBytes(file, new byte[100_000]));
        var shipped = new ConcurrentQueue<string>();
        using var spinner = new Spinner();
        using var watched = new CpuWatched(Shipping(folder.Root, shipped), "Continuous=on", "SaveEachWindow=yes", "Window=2s", "SustainedFor=1h", "ThresholdShare=1", "DiskQuotaBytes=200000");
        Assert.Eventually(() => shipped.Count >= 2 ? null : string.Join('\n', watched.Log["CpuWatcherFailed"]));
        using var pprof = new StreamReader(new GZipStream(File.OpenRead(shipped.ElementAt(1)), CompressionMode.Decompress));
        Assert.Contains("Spinner.Spin", pprof.ReadToEnd());
        Assert.Equal("True False", string.Join(' ', old.Select(File.Exists)));
    }

    [Test]
    public static void A_spike_is_reported_before_its_window_is_shipped_and_even_if_the_trace_was_not_kept()
    {
        using var folder = new TempFolder();
        Assert.Equal(0, setenv("TMPDIR\0"u8.ToArray(), Encoding.UTF8.GetBytes(folder["missing"] + '\0'), 1));
        Action<CpuWatcherOptions> stuck = options => (options.Directory, options.OnFilesSaved) = (folder.Root, (_, token) => Task.Delay(-1, token));
        using var watched = new CpuWatched(stuck, "Continuous=true", "SaveEachWindow=true", "Window=10m", "SustainedFor=1h", "SampleDuration=10m");
        Assert.Eventually(() => File.ReadAllText("/proc/self/timers").Length > 0 ? null : string.Join('\n', watched.Log["CpuWatcherFailed"]));
        using var spinner = new Spinner(Spike);
        Thread.Sleep(3000);
        (watched.Options.ThresholdShare, watched.Options.SustainedFor) = (double.Epsilon, TimeSpan.FromSeconds(1));
        string report = watched.Log.Await("HotMethods");
        Assert.Contains("ContinuousTests.Spike", report);
        Assert.Contains("TMPDIR", report);
    }

    [Test(Environment = "DOTNET_EnableDiagnostics_Profiler=0")]
    public static void Without_the_timer_it_says_why_once_and_samples_as_it_otherwise_would()
    {
        using var watched = new CpuWatched((string?)null, "Continuous=true", "SustainedFor=1s", "SampleDuration=1s");
        Assert.Contains("EnableDiagnostics_Profiler", watched.Log.Await("CpuWatcherFailed"));
        using var spinner = new Spinner();
        watched.Log.Await("HotMethods");
        Assert.Equal(1, watched.Log["CpuWatcherFailed"].Length);
    }

    private static Action<CpuWatcherOptions> Shipping(string directory, ConcurrentQueue<string> shipped) => options =>
    {
        options.Directory = directory;
        options.OnFilesSaved = (paths, _) =>
        {
            paths.ToList().ForEach(shipped.Enqueue);
            return Task.CompletedTask;
        };
    };

    // The native library does not see what Environment sets.
    [DllImport("libc")]
    private static extern int setenv(byte[] name, byte[] value, int overwrite);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Spike()
    {
        for (int i = 0; i < 1_000_000; i++)
        {
        }
    }
}
