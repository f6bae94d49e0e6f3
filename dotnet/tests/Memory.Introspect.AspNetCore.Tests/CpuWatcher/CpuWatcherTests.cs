using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class CpuWatcherTests
{
    /// <summary>Several checks, in which a watcher that was going to fire would have.</summary>
    private static readonly TimeSpan Quiet = TimeSpan.FromMilliseconds(1200);

    [Test(AllRuntimes = true, Environment = "DOTNET_ThreadPool_ForceMaxWorkerThreads=4")]
    public static void It_names_a_spinning_method_and_its_caller_while_the_pool_is_starved()
    {
        using var folder = new TempFolder();
        using var watched = new CpuWatched(folder.Root, "SampleDuration=00:00:01", "SustainedFor=00:00:01");
        using var release = new ManualResetEventSlim();
        for (int i = 0; i < 16; i++)
        {
            ThreadPool.UnsafeQueueUserWorkItem(_ => release.Wait(), null);
        }

        Task canary = Task.Run(() => { });
        try
        {
            using var spinner = new Spinner();
            string[] lines = watched.Log.Await("HotMethods").Split('\n');
            Assert.Contains("Spinner.Spin", lines[1]);
            Assert.True(lines[2].Contains("called by") && lines[2].Contains("Spinner.Run"), lines[2]);
            watched.Log.Await("ProfileSaved");
            Assert.True(!canary.IsCompleted);
        }
        finally
        {
            release.Set();
        }

        using SamplingProfile saved = SamplingProfile.Load(Directory.GetFiles(folder.Root, "*.nettrace").Single());
        Assert.Contains("Spinner.Spin", saved.TopMethods[0].Name);
        Assert.Contains("Spinner.Spin", File.ReadAllText(Directory.GetFiles(folder.Root, "*.html").Single()));
    }

    [Test]
    public static void An_idle_process_and_a_burst_shorter_than_the_sustain_are_not_sampled()
    {
        using (var idle = new CpuWatched((string?)null, "ThresholdShare=0.5", "SustainedFor=00:00:00.5"))
        {
            Thread.Sleep(Quiet);
            Assert.Equal(0, idle.Captures);
        }

        using var burst = new CpuWatched((string?)null, "SustainedFor=00:05:00");
        using var spinner = new Spinner();
        Thread.Sleep(Quiet);
        Assert.Equal(0, burst.Captures);
    }

    [Test]
    public static void The_cooldown_and_the_daily_count_survive_a_restart()
    {
        using var folder = new TempFolder();
        using var spinner = new Spinner();
        using (var first = new CpuWatched(folder.Root))
        {
            first.Log.Await("ProfileSaved");
        }

        using (var cooling = new CpuWatched(folder.Root))
        {
            Thread.Sleep(Quiet);
            Assert.Equal(0, cooling.Captures);
        }

        using var counted = new CpuWatched(folder.Root, "Cooldown=00:00:00", "MaxCapturesPerDay=2");
        counted.Log.Await("ProfileSaved");
        Thread.Sleep(Quiet);
        Assert.Equal(1, counted.Captures);
        Assert.Equal(2, File.ReadAllLines(folder["cpu-watcher.state"]).Length);
    }

    [Test]
    public static void The_stored_state_file_opens_whole()
    {
        var second = new DateTimeOffset(2026, 1, 5, 11, 30, 15, 250, TimeSpan.Zero);
        bool Allows(int capturesADay, TimeSpan later)
        {
            var allowance = new CaptureAllowance(new CpuWatcherOptions { Cooldown = TimeSpan.FromHours(1), MaxCapturesPerDay = capturesADay });
            allowance.Add(CpuWatcherState.Read(Path.Combine(AppContext.BaseDirectory, "cpu-watcher-v1.state")));
            return allowance.ReasonToWait(second + later) is null;
        }

        Assert.Equal("False True False", $"{Allows(3, TimeSpan.FromMinutes(59.999))} {Allows(3, TimeSpan.FromHours(1))} {Allows(2, TimeSpan.FromHours(1))}");
    }

    [Test]
    public static void A_damaged_state_file_is_logged_and_the_quota_deletes_only_our_oldest_files()
    {
        using var folder = new TempFolder();
        string[] files = [folder["cpu-20200101T000000000Z-1.nettrace"], folder["cpu-20210101T000000000Z-1.nettrace"], folder["cpu-mine.nettrace"]];
        Array.ForEach(files, file => File.WriteAllBytes(file, new byte[10_000_000]));
        File.WriteAllText(folder["cpu-watcher.state"], "\0not a time");
        using var spinner = new Spinner();
        using var watched = new CpuWatched(folder.Root, "DiskQuotaBytes=20000000");
        watched.Log.Await("ProfileSaved");
        Assert.Contains("cpu-watcher.state", watched.Log["CpuWatcherFailed"].Single());
        Assert.Equal("False True True", string.Join(' ', files.Select(File.Exists)));
    }

    [Test]
    public static void An_unwritable_folder_or_a_tiny_quota_logs_one_line_beside_the_finding()
    {
        using var folder = new TempFolder();
        File.WriteAllText(folder["file"], "");
        using var spinner = new Spinner();
        foreach ((string directory, string reason, int lines) in new[] { (folder["file/diag"], "file/diag", 2), (folder["diag"], "DiskQuotaBytes", 1) })
        {
            using var watched = new CpuWatched(directory, "DiskQuotaBytes=100");

            // A folder that cannot be written is named at the start too.
            Assert.Contains(reason, watched.Log.Await("CpuWatcherFailed", lines));
            Assert.Equal(lines, watched.Log["CpuWatcherFailed"].Length);
            Assert.Equal(1, watched.Log["HotMethods"].Length);
        }

        Assert.Equal(folder["diag/cpu-watcher.state"], Directory.GetFiles(folder["diag"]).Single());
    }

    [Test]
    public static void Options_out_of_range_stop_the_start()
    {
        foreach (string setting in "ThresholdShare=80 CheckInterval=00:00:00 SustainedFor=-00:00:01 SampleDuration=01:00:00 Cooldown=-00:00:01 MaxCapturesPerDay=0 DiskQuotaBytes=0 Sampler=7 Window=1h SaveEachWindow=true".Split(' '))
        {
            Assert.Contains(setting.Split('=')[0], Assert.Throws<OptionsValidationException>(() => _ = new CpuWatched((string?)null, setting)).Message);
        }
    }

    [Test]
    public static void The_quota_is_the_tightest_of_the_group_and_its_parents()
    {
        Assert.Equal(0.5, Cores("0::/pod/app", "pod/cpu.max=50000 100000", "pod/app/cpu.max=max 100000", "cpu.max=400000 100000"));
        Assert.Equal(1.5, Cores("3:cpuset:/\n2:cpu,cpuacct:/docker/unseen", "cpu/cpu.cfs_quota_us=150000", "cpu/cpu.cfs_period_us=100000"));
        Assert.Equal(double.PositiveInfinity, Cores("1:cpu:/", "cpu/cpu.cfs_quota_us=-1", "cpu/cpu.cfs_period_us=100000"));

        static double Cores(string membership, params string[] files)
        {
            using var folder = new TempFolder();
            foreach (string[] file in files.Append($"membership={membership}").Select(file => file.Split('=')))
            {
                Directory.CreateDirectory(Path.GetDirectoryName(folder[file[0]])!);
                File.WriteAllText(folder[file[0]], $"{file[1]}\n");
            }

            return CpuQuota.Cores(folder["membership"], folder.Root);
        }
    }
}
