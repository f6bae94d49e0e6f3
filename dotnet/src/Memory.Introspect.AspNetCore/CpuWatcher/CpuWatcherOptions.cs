namespace Memory.Introspect.AspNetCore;

/// <summary>Settings for <see cref="CpuWatcherExtensions.AddCpuWatcher"/>, bound from the section <c>MemoryIntrospect:CpuWatcher</c>.</summary>
public sealed class CpuWatcherOptions : IWatcherOptions
{
    /// <summary>The folder for profiles and for the record of captures, made if it is missing. With the default, null, the watcher only logs, and a restart resets its limits.</summary>
    public string? Directory { get; set; }

    /// <summary>The share of the container's CPU quota, or else of the cores, that counts as busy: above 0 and at most 1. The default is 0.8.</summary>
    public double ThresholdShare { get; set; } = 0.8;

    /// <summary>How often CPU use is read. The default is 5 seconds.</summary>
    public TimeSpan CheckInterval { get; set; } = TimeSpan.FromSeconds(5);

    /// <summary>How long every reading must be busy before sampling starts. The default is 30 seconds.</summary>
    public TimeSpan SustainedFor { get; set; } = TimeSpan.FromSeconds(30);

    /// <summary>How long to sample, at most 10 minutes. The default is 10 seconds.</summary>
    public TimeSpan SampleDuration { get; set; } = TimeSpan.FromSeconds(10);

    /// <summary>What takes the samples, unless the watcher is <see cref="Continuous"/>. The default is <see cref="CpuSampler.Runtime"/>.</summary>
    public CpuSampler Sampler { get; set; }

    /// <summary>
    /// Whether <see cref="CpuSampler.Timer"/> stays on. A report is then of the busy time itself, even if that is over, and
    /// <see cref="SampleDuration"/> is not used. Where the timer cannot work, the watcher logs why and samples as it otherwise would.
    /// </summary>
    public bool Continuous { get; set; }

    /// <summary>How long a <see cref="Continuous"/> watcher keeps its samples, from 1 second to 10 minutes. The default is 1 minute.</summary>
    public TimeSpan Window { get; set; } = TimeSpan.FromMinutes(1);

    /// <summary>Whether each <see cref="Window"/> is written to <see cref="Directory"/> as a pprof file. It needs <see cref="Continuous"/>.</summary>
    public bool SaveEachWindow { get; set; }

    /// <inheritdoc cref="HeapWatcherOptions.OnFilesSaved"/>
    public Func<IReadOnlyList<string>, CancellationToken, Task>? OnFilesSaved { get; set; }

    /// <summary>The least time from the start of one capture to the next. The default is 30 minutes.</summary>
    public TimeSpan Cooldown { get; set; } = TimeSpan.FromMinutes(30);

    /// <summary>The most captures in any 24 hours, failed ones included. The default is 6.</summary>
    public int MaxCapturesPerDay { get; set; } = 6;

    /// <summary>The most that the watcher's profiles may take in <see cref="Directory"/>. The oldest are deleted first. The default is 256 MB.</summary>
    public long DiskQuotaBytes { get; set; } = 256L << 20;

    (bool Holds, string Rule)[] IWatcherOptions.OwnRules() =>
    [
        (ThresholdShare is > 0 and <= 1, "ThresholdShare must be above 0 and at most 1"),
        (CheckInterval.TotalMilliseconds >= 100 && CheckInterval.TotalHours <= 1, "CheckInterval must be from 100 ms to 1 hour"),
        (SustainedFor >= TimeSpan.Zero, "SustainedFor must not be negative"),
        (SampleDuration > TimeSpan.Zero && SampleDuration.TotalMinutes <= 10, "SampleDuration must be above zero and at most 10 minutes"),
        IRuled.OfSampler(Sampler),
        (Window.TotalSeconds is >= 1 and <= 600, "Window must be from 1 second to 10 minutes"),
        (!SaveEachWindow || (Continuous && !string.IsNullOrWhiteSpace(Directory)), "SaveEachWindow needs Continuous and a Directory"),
    ];
}
