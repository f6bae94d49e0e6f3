namespace Memory.Introspect.AspNetCore;

/// <summary>Settings for <see cref="EndpointExtensions.MapMemoryIntrospect"/>, bound from the section <c>MemoryIntrospect:Endpoints</c>.</summary>
public sealed class MemoryIntrospectEndpointOptions
{
    /// <summary>Whether process dumps can be downloaded. They hold every secret in memory, so the default is false.</summary>
    public bool AllowDumps { get; set; }

    /// <summary>The longest profile that a request may ask for, from 1 second to 1 hour. The default is 1 minute.</summary>
    public TimeSpan MaxProfileDuration { get; set; } = TimeSpan.FromMinutes(1);

    /// <inheritdoc cref="MemoryIntrospectorOptions.HeapCapture"/>
    public HeapCaptureMode HeapCapture { get; set; }

    /// <inheritdoc cref="MemoryIntrospectorOptions.MemoryBudgetInMB"/>
    public int? MemoryBudgetInMB { get; set; }

    internal int MaxSeconds => (int)MaxProfileDuration.TotalSeconds;

    internal int DefaultSeconds => Math.Min(10, MaxSeconds);

    internal IEnumerable<string> Problems()
    {
        if (MaxProfileDuration.TotalSeconds is < 1 or > 3600)
        {
            yield return $"{nameof(MaxProfileDuration)} must be from 1 second to 1 hour.";
        }

        if (!Enum.IsDefined(HeapCapture))
        {
            yield return $"{nameof(HeapCapture)} must be Walk, Snapshot or Auto.";
        }

        if (MemoryBudgetInMB <= 0)
        {
            yield return $"{nameof(MemoryBudgetInMB)} must be above zero.";
        }
    }
}
