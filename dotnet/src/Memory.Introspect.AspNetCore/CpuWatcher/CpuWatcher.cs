using System.Diagnostics;
using Memory.Introspect.Interop;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>Uses no timer or await, since a busy process often has a starved pool.</summary>
internal sealed partial class CpuWatcher : WatcherThread
{
    private const int LoggedMethods = 5;
    private const int LoggedCallers = 3;

    private readonly CpuWatcherOptions _options;
    private readonly IConfiguration _configuration;
    private readonly WatcherMonitor _monitor;
    private readonly ILogger _logger;
    private readonly CaptureAllowance _allowance;
    private readonly CpuProfileFolder? _folder;
    private RunningProfile? _window;

    /// <summary>The earliest <see cref="Environment.TickCount64"/> for another window.</summary>
    private long _opensAt;

    public CpuWatcher(IOptions<CpuWatcherOptions> options, IConfiguration configuration, WatcherMonitor monitor, ILogger<CpuWatcher> logger)
        : base("mi-cpu-watcher")
    {
        (_options, _configuration, _monitor, _logger) = (options.Value, configuration, monitor, logger);
        _allowance = new CaptureAllowance(_options);
        _folder = string.IsNullOrWhiteSpace(_options.Directory) ? null : new CpuProfileFolder(_options.Directory, _options.DiskQuotaBytes);
    }

    protected override void Report(Exception error) => Report("check the CPU use", error);

    protected override void Watch(CancellationToken stopping)
    {
        Guarded(() => Settings.Read<CpuWatcherOptions>(_configuration, CpuWatcherExtensions.Section).Log(_logger));
        if (_folder is not null)
        {
            Try($"read {_folder.StatePath}, so its limits start afresh", () => _allowance.Add(CpuWatcherState.Read(_folder.StatePath)));
            Try($"write to {_options.Directory}", _folder.Probe);
        }

        using var process = Process.GetCurrentProcess();
        (long start, TimeSpan cpuAtStart, TimeSpan busyFor) = (Stopwatch.GetTimestamp(), process.TotalProcessorTime, TimeSpan.Zero);
        (Action check, Action open, Action close) = (Check, OpenWindow, () => _window?.Dispose());
        Guarded(open);
        while (Rest(_options.CheckInterval))
        {
            Guarded(check);
        }

        Guarded(close);

        void Check()
        {
            process.Refresh();
            TimeSpan elapsed = Stopwatch.GetElapsedTime(start);
            double cores = Math.Min(CpuQuota.Cores(), Environment.ProcessorCount);
            double share = (process.TotalProcessorTime - cpuAtStart) / elapsed / cores;
            busyFor = share >= _options.ThresholdShare ? busyFor + elapsed : TimeSpan.Zero;
            bool isDue = busyFor > _options.SustainedFor;
            if (isDue)
            {
                // First, since the allowance too may run code for the first time.
                Scarcity.RequireMemory();
                if (_allowance.ReasonToWait(DateTimeOffset.UtcNow) is null)
                {
                    (TimeSpan busy, busyFor) = (busyFor, TimeSpan.Zero);
                    Try("sample", () => Capture(share, cores, busy, stopping));
                }
            }

            // A busy time that may yet be reported stays in one window.
            bool mayBeReported = busyFor > TimeSpan.Zero && !isDue;
            if (_window is { } window && (window.HasEnded || (window.Age >= _options.Window && !mayBeReported)))
            {
                Try("keep its timer on", () => _ = CloseWindow(null, stopping));
            }

            OpenWindow();

            // Each interval starts here, so that the cost of sampling is never taken for load.
            (start, cpuAtStart) = (Stopwatch.GetTimestamp(), process.TotalProcessorTime);
        }
    }

    private void OpenWindow()
    {
        if (_options.Continuous && _window is null && Environment.TickCount64 >= _opensAt)
        {
            Scarcity.RequireMemory();
            _window = new RunningProfile(_options.Window + (2 * _options.CheckInterval) + TimeSpan.FromMinutes(10));
        }
    }

    /// <summary>False if the window had not yet begun. Shipping it may take minutes, so <paramref name="report"/> comes first.</summary>
    private bool CloseWindow(Action<SamplingProfile>? report, CancellationToken stopping)
    {
        Scarcity.RequireMemory();
        using RunningProfile window = _window!;
        _window = null;

        // The next begins first, so that the timers run on.
        if (!window.HasEnded)
        {
            OpenWindow();
        }

        SamplingProfileResult result = window.Stop();
        if (result.Profile is null)
        {
            if (result.Cancelled)
            {
                return false;
            }

            bool isForGood = result.Exception!.Kind is MemoryIntrospectionErrorKind.Unsupported;
            _opensAt = isForGood ? long.MaxValue : Environment.TickCount64 + (long)_options.Window.TotalMilliseconds;
            throw result.Exception;
        }

        report?.Invoke(result.Profile);
        if (_options.SaveEachWindow && result.Profile.TotalSampleCount > 0)
        {
            Try($"write to {_options.Directory}", () =>
            {
                _folder!.Create();
                Ship(_folder.SaveWindow(result.Profile, window.Start), stopping);
            });
        }

        return true;
    }

    private void Capture(double share, double cores, TimeSpan busyFor, CancellationToken stopping)
    {
        // Recorded first, so that a capture counts even if the process dies in it.
        DateTimeOffset start = DateTimeOffset.UtcNow;
        _allowance.Add([start]);
        Exception? unwritable = Attempt(() =>
        {
            _folder?.Create();
            if (_folder is not null)
            {
                CpuWatcherState.Write(_folder.StatePath, _allowance.Starts);
            }
        });

        if (_window is { HasEnded: false } && CloseWindow(PublishBusyTime, stopping))
        {
            return;
        }

        using SamplingProfileResult result = MemoryIntrospector.Create(new() { Sampler = _options.Sampler })
            .CollectSamplingProfileAsync(Environment.ProcessId, _options.SampleDuration, stopping).GetAwaiter().GetResult();
        if (result.Cancelled)
        {
            return;
        }

        _monitor.CaptureFinished("cpu", result.Success, TimeSpan.Zero);
        if (!result.Success)
        {
            throw result.Exception;
        }

        Publish(result.Profile, result.Profile);

        void PublishBusyTime(SamplingProfile window)
        {
            using SamplingProfile? busy = window.IsKept ? window.Last(busyFor, stopping) : null;
            _monitor.CaptureFinished("cpu", true, TimeSpan.Zero);
            Publish(busy ?? window, window);
        }

        void Publish(SamplingProfile shown, SamplingProfile whole)
        {
            LogHotMethods(share, cores, Describe(shown));
            if (_folder is not null && (unwritable ?? Attempt(() => Save(shown, whole))) is { } error)
            {
                Report($"write to {_options.Directory}", error);
            }
        }

        void Save(SamplingProfile shown, SamplingProfile whole)
        {
            string[] paths = _folder!.Save(shown, whole, start, stopping);
            LogSaved(paths[0]);
            Ship(paths, stopping);
        }
    }

    private void Ship(string[] paths, CancellationToken stopping)
    {
        if (_options.OnFilesSaved is { } hook)
        {
            SavedFilesHook.Run(hook, paths, _logger, stopping);
        }
    }

    private static string Describe(SamplingProfile profile)
    {
        IEnumerable<string> methods = profile.TopMethods.Where(method => method.SampleCount > 0).Take(LoggedMethods).Select(method =>
            $"{(double)method.SampleCount / profile.TotalSampleCount,6:P0} {method.DisplayName}"
            + string.Concat(method.Callers.Take(LoggedCallers).Select(caller => $"{Environment.NewLine}         called by {caller.DisplayName}")));
        return string.Concat(methods.DefaultIfEmpty("None: the load had ended.").Concat(profile.Warnings.Select(warning => $"Warning: {warning}")).Select(line => Environment.NewLine + line));
    }

    private void Try(string what, Action action)
    {
        if (Attempt(action) is { } error)
        {
            Report(what, error);
        }
    }

    private void Report(string what, Exception error)
    {
        _monitor.Failed($"The CPU watcher could not {what}: {error.Message}");

        // A logger that throws, on a full disk say, must not stop the watcher.
        _ = Attempt(() => LogFailure(what, error.Message));
    }

    private static Exception? Attempt(Action action)
    {
        try
        {
            action();
            return null;
        }
        catch (OperationCanceledException)
        {
            // The host is stopping.
            return null;
        }
        catch (Exception error) when (!Scarcity.IsOutOfMemory(error))
        {
            return error;
        }
    }

    [LoggerMessage(1, LogLevel.Warning, "CPU use is at {Share:P0} of {Cores:0.##} cores. The hot methods:{Methods}", EventName = "HotMethods")]
    private partial void LogHotMethods(double share, double cores, string methods);

    [LoggerMessage(2, LogLevel.Information, "Saved the CPU profile as {Path}, with its .nettrace beside it.", EventName = "ProfileSaved")]
    private partial void LogSaved(string path);

    [LoggerMessage(3, LogLevel.Error, "The CPU watcher could not {Action}: {Reason}", EventName = "CpuWatcherFailed")]
    private partial void LogFailure(string action, string reason);
}
