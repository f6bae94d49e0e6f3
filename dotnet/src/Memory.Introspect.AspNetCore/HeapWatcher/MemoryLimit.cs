namespace Memory.Introspect.AspNetCore;

/// <summary>A limit at which the process dies, and what counts against it.</summary>
internal sealed record MemoryLimit(long UsedBytes, long LimitBytes, bool IsOfGc)
{
    /// <summary>Read in the <see cref="Rehearsal"/>, since the runtime aborts if memory runs out inside this call.</summary>
    private static readonly bool HasHardLimit = GC.GetConfigurationVariables().Any(it => it.Key.StartsWith("GCHeapHardLimit", StringComparison.Ordinal) && it.Value is long and > 0);

    public double Share => (double)UsedBytes / LimitBytes;

    public string Name => IsOfGc ? "the GC's hard limit" : "the container's limit";

    public static MemoryLimit? Nearest(MemoryUsageResult reading)
    {
        MemoryLimit? container = reading is { ContainerUsedBytes: { } used, ContainerLimitBytes: { } limit } ? new(used, limit, IsOfGc: false) : null;
        return OfGc(reading) is { } gc && !(container?.Share >= gc.Share) ? gc : container;
    }

    /// <summary>In a container the runtime sets one itself, at three quarters of the container's.</summary>
    public static MemoryLimit? OfGc(MemoryUsageResult reading) =>
        HasHardLimit ? new(reading.GcHeapBytes, GC.GetGCMemoryInfo().TotalAvailableMemoryBytes, IsOfGc: true) : null;
}
