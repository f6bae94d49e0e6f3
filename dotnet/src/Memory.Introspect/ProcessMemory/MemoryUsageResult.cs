using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Where a process's memory is. Without <see cref="CaptureResult.Success"/>, every figure is zero or null.</summary>
public sealed class MemoryUsageResult : CaptureResult
{
    internal MemoryUsageResult(JobOutcome outcome)
        : base(outcome)
    {
        if (Success)
        {
            ResidentBytes = outcome.Result.Number("residentBytes");
            GcHeapBytes = outcome.Result.Number("gcHeapBytes");
            GcFreeBytes = outcome.Result.Number("gcFreeBytes");
            OtherNativeBytes = outcome.Result.Number("otherNativeBytes");
            FileBytes = outcome.Result.Number("fileBytes");
            ContainerLimitBytes = outcome.Result.Optional("containerLimitBytes")?.AsInt64();
            ContainerUsedBytes = outcome.Result.Optional("containerUsedBytes")?.AsInt64();
        }
    }

    /// <summary>All of the process that is in physical memory.</summary>
    public long ResidentBytes { get; }

    /// <summary>Managed objects, with the dead ones that are not yet collected.</summary>
    public long GcHeapBytes { get; }

    /// <summary>What the GC holds without objects in it.</summary>
    public long GcFreeBytes { get; }

    /// <summary>Native allocations, thread stacks, compiled code and the runtime's own data.</summary>
    public long OtherNativeBytes { get; }

    /// <summary>Mapped files, such as assemblies. The system can drop these pages.</summary>
    public long FileBytes { get; }

    /// <summary>The tightest limit of the process's cgroups or, on Windows, of its job; or null if there is none.</summary>
    public long? ContainerLimitBytes { get; }

    /// <summary>What counts against that limit, without the file cache that the system drops first. Null if there is no limit.</summary>
    public long? ContainerUsedBytes { get; }

    /// <summary>As one of a verdict's readings.</summary>
    internal string ToReading() => FormattableString.Invariant(
        $"{{\"memory\":{{\"residentBytes\":{ResidentBytes},\"gcHeapBytes\":{GcHeapBytes},\"gcFreeBytes\":{GcFreeBytes},\"otherNativeBytes\":{OtherNativeBytes}}}}}");
}
