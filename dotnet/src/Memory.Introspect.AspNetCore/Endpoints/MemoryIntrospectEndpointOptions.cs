namespace Memory.Introspect.AspNetCore;

/// <summary>Settings for <see cref="EndpointExtensions.MapMemoryIntrospect"/>, bound from the section <c>MemoryIntrospect:Endpoints</c>.</summary>
public sealed class MemoryIntrospectEndpointOptions : IRuled
{
    /// <summary>Whether process dumps can be downloaded. They hold every secret in memory, so the default is false.</summary>
    public bool AllowDumps { get; set; }

    /// <summary>The longest profile that a request may ask for, from 1 second to 1 hour. The default is 1 minute.</summary>
    public TimeSpan MaxProfileDuration { get; set; } = TimeSpan.FromMinutes(1);

    /// <summary>What takes the samples of a profile. The default is <see cref="CpuSampler.Runtime"/>.</summary>
    public CpuSampler Sampler { get; set; }

    /// <summary>How the heap is captured. The default is <see cref="HeapCaptureMode.Auto"/>. Unless it is a walk, a survey stands in for a graph that would not fit.</summary>
    public HeapCaptureMode HeapCapture { get; set; } = HeapCaptureMode.Auto;

    /// <inheritdoc cref="MemoryIntrospectorOptions.MemoryBudgetInMB"/>
    public int? MemoryBudgetInMB { get; set; }

    internal int MaxSeconds => (int)MaxProfileDuration.TotalSeconds;

    internal int DefaultSeconds => Math.Min(10, MaxSeconds);

    IEnumerable<(bool Holds, string Rule)> IRuled.Rules() =>
    [
        (MaxProfileDuration.TotalSeconds is >= 1 and <= 3600, "MaxProfileDuration must be from 1 second to 1 hour"),
        IRuled.OfSampler(Sampler),
        .. IRuled.OfHeapCaptures(HeapCapture, MemoryBudgetInMB),
    ];
}
