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
        Action check = Check;
        while (Rest(_options.CheckInterval))
        {
            Guarded(check);
        }

        void Check()
        {
            process.Refresh();
            TimeSpan elapsed = Stopwatch.GetElapsedTime(start);
            double cores = Math.Min(CpuQuota.Cores(), Environment.ProcessorCount);
            double share = (process.TotalProcessorTime - cpuAtStart) / elapsed / cores;
            busyFor = share >= _options.ThresholdShare ? busyFor + elapsed : TimeSpan.Zero;
            if (busyFor > _options.SustainedFor)
            {
                // First, since the allowance too may run code for the first time.
                Scarcity.RequireMemory();
                if (_allowance.ReasonToWait(DateTimeOffset.UtcNow) is null)
                {
                    busyFor = TimeSpan.Zero;
                    Try("sample", () => Capture(share, cores, stopping));
                }
            }

            // Each interval starts here, so that the cost of sampling is never taken for load.
            (start, cpuAtStart) = (Stopwatch.GetTimestamp(), process.TotalProcessorTime);
        }
    }

    private void Capture(double share, double cores, CancellationToken stopping)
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

        using SamplingProfileResult result = MemoryIntrospector.Create()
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

        LogHotMethods(share, cores, Describe(result.Profile));
        if (_folder is not null && (unwritable ?? Attempt(() => LogSaved(_folder.Save(result.Profile, start, stopping)))) is { } error)
        {
            Report($"write to {_options.Directory}", error);
        }
    }

    private static string Describe(SamplingProfile profile)
    {
        IEnumerable<string> methods = profile.TopMethods.Where(method => method.SampleCount > 0).Take(LoggedMethods).Select(method =>
            $"{(double)method.SampleCount / profile.TotalSampleCount,6:P0} {method.Name}"
            + string.Concat(method.Callers.Take(LoggedCallers).Select(caller => $"{Environment.NewLine}         called by {caller.Name}")));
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
