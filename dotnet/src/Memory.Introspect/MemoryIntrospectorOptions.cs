namespace Memory.Introspect;

/// <summary>Settings for <see cref="MemoryIntrospector.Create"/>, which checks and copies them.</summary>
public sealed class MemoryIntrospectorOptions
{
    private static readonly TimeSpan TimeoutFloor = TimeSpan.FromSeconds(30);

    /// <summary>
    /// How long the target may make no progress. The default is 30 seconds, and a shorter time is raised to that.
    /// A heap that is still arriving is never cut off: use a cancellation token for a total deadline.
    /// <see cref="System.Threading.Timeout.InfiniteTimeSpan"/> turns the limit off.
    /// </summary>
    public TimeSpan Timeout { get; set; } = TimeoutFloor;

    /// <summary>
    /// The most objects that a heap may have. The default is 10,000,000.
    /// A larger heap is not cut short: its capture fails with <see cref="MemoryGraphResult.NoHeapFound"/>.
    /// </summary>
    public int MaxNodeCount { get; set; } = 10_000_000;

    /// <summary>How heaps are captured. The default is <see cref="HeapCaptureMode.Walk"/>.</summary>
    public HeapCaptureMode HeapCapture { get; set; }

    /// <summary>Whether to fill <see cref="MemoryGraphResult.DuplicateStrings"/>. Only a snapshot can, so <see cref="HeapCapture"/> must allow one.</summary>
    public bool FindDuplicateStrings { get; set; }

    /// <summary>A hint that the heap has millions of objects. It never changes the result.</summary>
    public bool ExpectLargeGraph { get; set; }

    /// <summary>The most memory that the target's runtime may use to buffer events, which it takes only as needed. The default is 1024.</summary>
    public int CircularBufferSizeInMB { get; set; } = 1024;

    /// <summary>
    /// A socket path or pipe name, in place of the one that the process id leads to. <c>PATH</c> and <c>PATH,connect</c> connect to it, and ignore the id.
    /// <c>PATH,listen</c> waits there for the runtime with that id, or with an id of 0 for the first, and resumes it if it is suspended.
    /// </summary>
    public string? DiagnosticPort { get; set; }

    /// <summary>
    /// The most native memory that a capture may use. One that needs more fails with <see cref="MemoryIntrospectionErrorKind.OverBudget"/>.
    /// The default, null, is half of what is free under the container's limit, or else on the machine.
    /// </summary>
    public int? MemoryBudgetInMB { get; set; }

    /// <summary>
    /// The simple names of assemblies whose frames a profile drops, so that their samples go to the nearest caller that is kept.
    /// The default, null, stands for this library's own assemblies. An empty list keeps every frame.
    /// </summary>
    public IReadOnlyList<string>? SamplingExcludedModules { get; set; }

    /// <summary>What samples for <see cref="MemoryIntrospector.CollectSamplingProfileAsync"/>. The default is <see cref="CpuSampler.Runtime"/>.</summary>
    public CpuSampler Sampler { get; set; }

    /// <summary>The timeout as the native library takes it. Its largest value, 49 days, stands for no limit.</summary>
    internal uint TimeoutMs => Timeout == System.Threading.Timeout.InfiniteTimeSpan
        ? uint.MaxValue
        : (uint)Math.Clamp(Timeout.TotalMilliseconds, TimeoutFloor.TotalMilliseconds, uint.MaxValue);

    internal MemoryIntrospectorOptions CheckedCopy()
    {
        var copy = (MemoryIntrospectorOptions)MemberwiseClone();
        if (copy.Timeout < TimeSpan.Zero && copy.Timeout != System.Threading.Timeout.InfiniteTimeSpan)
        {
            throw Arguments.OutOfRange(nameof(Timeout), copy.Timeout, "must not be negative");
        }

        if (copy.HeapCapture is < HeapCaptureMode.Walk or > HeapCaptureMode.Auto)
        {
            throw Arguments.OutOfRange(nameof(HeapCapture), copy.HeapCapture, "must be Walk, Snapshot or Auto");
        }

        if (copy.Sampler is < CpuSampler.Runtime or > CpuSampler.Timer)
        {
            throw Arguments.OutOfRange(nameof(Sampler), copy.Sampler, "must be Runtime or Timer");
        }

        if (copy is { FindDuplicateStrings: true, HeapCapture: HeapCaptureMode.Walk })
        {
            throw Arguments.OutOfRange(nameof(HeapCapture), copy.HeapCapture, $"must be Snapshot or Auto for {nameof(FindDuplicateStrings)}");
        }

        Arguments.RequirePositive(copy.MaxNodeCount, nameof(MaxNodeCount));
        Arguments.RequirePositive(copy.CircularBufferSizeInMB, nameof(CircularBufferSizeInMB));
        Arguments.RequirePositive(copy.MemoryBudgetInMB, nameof(MemoryBudgetInMB));
        copy.SamplingExcludedModules = Arguments.CopyOfNames(copy.SamplingExcludedModules, nameof(SamplingExcludedModules));

        // Configuration binding gives an empty string for a setting that is left blank.
        copy.DiagnosticPort = string.IsNullOrWhiteSpace(copy.DiagnosticPort) ? null : copy.DiagnosticPort;
        return copy;
    }
}
