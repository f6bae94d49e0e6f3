using System.Collections.Concurrent;
using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class HeapStateTests
{
    public static string StoredState => Path.Combine(AppContext.BaseDirectory, "heap-watcher-v1.json");

    [Test]
    public static void A_limit_of_two_holds_over_five_restarts_of_the_worker_sample_and_each_kill_is_logged()
    {
        using var folder = new TempFolder();
        string[] runs = [.. Enumerable.Range(0, 6).Select(_ => RunWorkerUntilItActs(folder))];
        Assert.Equal(2, runs.Count(log => log.Contains("being captured", StringComparison.Ordinal)));
        Assert.Equal(2, Directory.GetFiles(folder.Root, "*.gcdump").Length);
        Assert.Contains("SentInvoices", runs[0]);
        Assert.True(!runs[0].Contains("without shutdown", StringComparison.Ordinal), runs[0]);
        Assert.Contains("limit of 2 captures a day", runs[5]);
        string lastWords = runs[1].Split('\n').Single(line => line.Contains("without shutdown", StringComparison.Ordinal));
        Assert.Contains("GC heap", lastWords);
        Assert.Contains("SentInvoices", lastWords);
    }

    [Test]
    public static void The_cooldown_outlasts_a_restart_and_a_shutdown_is_not_called_unclean()
    {
        using var folder = new TempFolder();
        using (var first = new WatchedApp(folder.Root, FireAtOnce))
        {
            first.Await(1, "Saved");
        }

        using var second = new WatchedApp(folder.Root, options => (options.ThresholdBytes, options.Cooldown) = (1, TimeSpan.FromHours(1)));
        second.Await(1, "cooldown");
        Assert.True(second.Lines("without shutdown", "being captured").Length == 0, second.Log);
    }

    [Test]
    public static void The_first_version_of_the_state_file_still_opens()
    {
        HeapWatcherState state = HeapWatcherState.Read(StoredState);
        Assert.True(state.Running);
        Assert.Equal(new DateOnly(2025, 3, 1), DateOnly.FromDateTime(state.Captures.Single().UtcDateTime));
        Assert.Contains("GC heap 412 MB", state.LastReading!);
        Assert.Contains("static SentInvoices -> List<Invoice>", state.LastSuspect!);
    }

    [Test]
    public static void The_quota_takes_the_oldest_capture_and_nobody_elses_files()
    {
        using var folder = new TempFolder();
        string[] own = ["heap-watcher-20200101T000000000Z.gcdump", "heap-watcher-20210101T000000000Z.nettrace"];
        string[] others = ["heap-watcher-mine.gcdump", "heap-watcher-20190101T000000000Z.txt", "heap-watcher2-20190101T000000000Z.gcdump", "heap.gcdump"];
        foreach (string name in own.Concat(others))
        {
            using FileStream file = File.Create(folder[name]);
            file.SetLength(60 << 20);
        }

        using var app = new WatchedApp(folder.Root, options => (options.ThresholdBytes, options.MaxCapturesPerDay, options.DiskQuotaBytes) = (1, 1, 100 << 20));
        app.Await(1, "Saved");
        app.Stop();
        Assert.Equal(own[0], own.Concat(others).Single(name => !File.Exists(folder[name])));
        Assert.Equal(1, Directory.GetFiles(folder.Root, "*.html").Length);
    }

    [Test]
    public static void The_hook_gets_even_files_that_pass_the_quota_and_its_failure_is_one_line()
    {
        using var folder = new TempFolder();
        var shipped = new ConcurrentQueue<string>();
        using var app = new WatchedApp(folder.Root, options =>
        {
            FireAtOnce(options);
            options.DiskQuotaBytes = 1000;
            options.OnFilesSaved = async (paths, _) =>
            {
                await Task.Yield();
                paths.Where(File.Exists).Select(path => Path.GetExtension(path)).ToList().ForEach(shipped.Enqueue);
                throw new IOException("The bucket is gone.");
            };
        });
        app.Await(1, "more than the whole quota");
        Assert.Equal(".gcdump .html", string.Join(' ', shipped));
        Assert.Equal(0, Directory.GetFiles(folder.Root, "heap-watcher-*").Length);
        RunsOnWithOneError(app, "The bucket is gone.");
    }

    [Test]
    public static void An_unwritable_folder_is_one_line_and_the_holder_is_still_logged()
    {
        using var folder = new TempFolder();
        File.WriteAllText(folder["file"], "");
        WatchedApp.Leak(20_000);
        using var app = new WatchedApp(folder["file/diag"], FireAtOnce);
        Assert.Contains("Receipts", app.Await(1, "Largest holders"));
        RunsOnWithOneError(app, $"cannot write to {folder["file/diag"]}");
    }

    /// <summary>A limit on file size stands in for the disk. The runtime's W^X mapping is a file too.</summary>
    [Test(Environment = "DOTNET_EnableWriteXorExecute=0")]
    public static void A_full_disk_is_one_line_and_leaves_no_partial_file()
    {
        const int FileSizeSignal = 25, Ignore = 1, FileSizeLimit = 1;
        using var folder = new TempFolder();
        _ = signal(FileSizeSignal, Ignore);
        Assert.Equal(0, setrlimit(FileSizeLimit, [20_000, 20_000]));
        using var app = new WatchedApp(folder.Root, FireAtOnce);
        app.Await(1, "cannot write");
        RunsOnWithOneError(app, "The disk is full");
        Assert.Equal(2, Directory.GetFileSystemEntries(folder.Root).Length);
    }

    [Test]
    public static void A_damaged_state_file_is_one_line_and_is_replaced()
    {
        foreach (string damage in new[] { "", "{\"version\": 1, \"runn", "[]", "{\"version\": 1}", "{\"version\": 99}" })
        {
            using var folder = new TempFolder();
            File.WriteAllText(folder["heap-watcher.json"], damage);
            using var app = new WatchedApp(folder.Root, _ => { });
            app.Await(1, "damaged");
            RunsOnWithOneError(app, folder["heap-watcher.json"]);
            Assert.True(!HeapWatcherState.Read(folder["heap-watcher.json"]).Running);
        }
    }

    [Test]
    public static void Replicas_that_share_a_folder_keep_a_state_each()
    {
        using var folder = new TempFolder();
        using WatchedApp first = new(folder.Root, _ => { }), second = new(folder.Root, _ => { });
        Assert.Eventually(() => Directory.GetFiles(folder.Root, "*.json").Length == 2 ? null : "There are not two state files.");
        Assert.Equal("", first.Log + second.Log);
    }

    private static void FireAtOnce(HeapWatcherOptions options) => (options.ThresholdBytes, options.MaxCapturesPerDay) = (1, 1);

    private static void RunsOnWithOneError(WatchedApp app, string part)
    {
        app.Get("/");
        app.Stop();
        Assert.True(app.Errors.Length == 1, app.Log);
        Assert.Contains(part, app.Errors[0]);
    }

    /// <summary>Kills the sample once it has captured or declined to, and returns its log.</summary>
    private static string RunWorkerUntilItActs(TempFolder folder)
    {
        string[] options = [$"Directory={folder.Root}", "MaxCapturesPerDay=2", "Cooldown=00:00:00", "ThresholdBytes=6000000"];
        string[] arguments = [Path.Combine(AppContext.BaseDirectory, "Worker.dll"), .. options.Select(option => $"--MemoryIntrospect:HeapWatcher:{option}")];
        var start = new ProcessStartInfo(Environment.ProcessPath!, arguments) { RedirectStandardOutput = true, WorkingDirectory = folder.Root };
        // A killed runtime leaves its socket behind.
        start.Environment["TMPDIR"] = folder.Root;
        start.Environment["Logging__Console__FormatterOptions__SingleLine"] = "true";
        using Process worker = Process.Start(start)!;
        using var hang = new Timer(_ => worker.Kill(), null, 120_000, Timeout.Infinite);
        string log = "";
        while (!log.Contains("Saved", StringComparison.Ordinal) && !log.Contains("waits", StringComparison.Ordinal) && worker.StandardOutput.ReadLine() is { } line)
        {
            log += line + '\n';
        }

        worker.Kill();
        worker.WaitForExit();
        return log;
    }

    [DllImport("libc")]
    private static extern nint signal(int number, nint handler);

    [DllImport("libc")]
    private static extern int setrlimit(int resource, ulong[] limits);
}
