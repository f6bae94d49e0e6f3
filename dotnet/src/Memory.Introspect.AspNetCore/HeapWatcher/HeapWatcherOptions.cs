namespace Memory.Introspect.AspNetCore;

/// <summary>Settings for <see cref="HeapWatcherExtensions.AddHeapWatcher"/>. They bind from the section <c>MemoryIntrospect:HeapWatcher</c>.</summary>
public sealed class HeapWatcherOptions : IWatcherOptions
{
    /// <summary>Where captures and the watcher's state go. The default is a folder named after the app, under the temporary folder.</summary>
    public string? Directory { get; set; }

    /// <summary>The size of the GC heap that causes a capture, and again at each further quarter. The default, null, is no such size.</summary>
    public long? ThresholdBytes { get; set; }

    /// <summary>The shares of the container's limit or of the GC's hard limit, between 0 and 1, that each fire once a day. The default, null, stands for 0.5, 0.65 and 0.8.</summary>
    public IReadOnlyList<double>? LimitShares { get; set; }

    /// <summary>How long memory has to rise for that to count as steady growth. The default is an hour.</summary>
    public TimeSpan GrowthWindow { get; set; } = TimeSpan.FromHours(1);

    /// <summary>The least rise over <see cref="GrowthWindow"/> that fires. The default is 64 MB, and null turns this trigger off.</summary>
    public long? GrowthBytes { get; set; } = 64L << 20;

    /// <summary>The time between readings, which cause no GC. The default is 10 seconds.</summary>
    public TimeSpan CheckInterval { get; set; } = TimeSpan.FromSeconds(10);

    /// <summary>The least time between captures, across restarts. The default is 5 minutes.</summary>
    public TimeSpan Cooldown { get; set; } = TimeSpan.FromMinutes(5);

    /// <summary>The most captures in any 24 hours, across restarts. The default is 6.</summary>
    public int MaxCapturesPerDay { get; set; } = 6;

    /// <summary>The most that the watcher's captures keep on disk. The oldest go first. The default is 2 GB.</summary>
    public long DiskQuotaBytes { get; set; } = 2L << 30;

    /// <summary>How the heap is captured. The default is <see cref="HeapCaptureMode.Auto"/>. Unless it is a walk, a survey stands in for a graph that would not fit.</summary>
    public HeapCaptureMode HeapCapture { get; set; } = HeapCaptureMode.Auto;

    /// <summary>Whether suspects are logged with the lines that allocate them. See <see cref="MemoryIntrospector.TrackAllocationsAsync"/> for its cost. The default is false.</summary>
    public bool TrackAllocations { get; set; }

    /// <inheritdoc cref="MemoryIntrospectorOptions.MemoryBudgetInMB"/>
    public int? MemoryBudgetInMB { get; set; }

    /// <inheritdoc cref="LeakOptions.IgnoredIds"/>
    public IReadOnlyList<string>? IgnoredSuspectIds { get; set; }

    /// <summary>
    /// Called with the full paths of each capture's files, to ship them elsewhere. It may move or delete them.
    /// Its token is cancelled at shutdown and after 5 minutes, and what it throws is logged.
    /// </summary>
    public Func<IReadOnlyList<string>, CancellationToken, Task>? OnFilesSaved { get; set; }

    /// <summary>The time until the first baseline: five minutes, unless the other times are changed.</summary>
    internal TimeSpan WarmUp => TimeSpan.FromTicks(Math.Min(30 * CheckInterval.Ticks, GrowthWindow.Ticks / 6));

    (bool Holds, string Rule)[] IWatcherOptions.OwnRules() =>
    [
        (ThresholdBytes is null or > 0, "ThresholdBytes must be above zero"),
        (LimitShares?.All(share => share is > 0 and < 1) ?? true, "LimitShares must each be between 0 and 1, such as 0.8"),
        (GrowthWindow > TimeSpan.Zero, "GrowthWindow must be above zero"),
        (GrowthBytes is null or > 0, "GrowthBytes must be above zero"),
        (CheckInterval.TotalMilliseconds is >= 1 and <= 86_400_000, "CheckInterval must be from 1 ms to a day"),
        (IgnoredSuspectIds?.All(id => !string.IsNullOrWhiteSpace(id)) ?? true, "IgnoredSuspectIds must not hold a blank id"),
        .. IRuled.OfHeapCaptures(HeapCapture, MemoryBudgetInMB),
    ];
}
