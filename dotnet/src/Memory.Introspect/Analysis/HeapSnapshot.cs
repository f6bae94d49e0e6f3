using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A heap at one moment, to compare a later one with: a <see cref="MemoryGraph"/> or a <see cref="HeapSummary"/>.</summary>
public abstract class HeapSnapshot : IDisposable
{
    private protected HeapSnapshot(JobOutcome outcome)
    {
        TotalSize = outcome.Result.Number("bytes");
        Warnings = outcome.Warnings;
        Job = outcome.TakeJob();
    }

    /// <summary>The size of all objects, in bytes.</summary>
    public long TotalSize { get; }

    /// <summary>What limits how far this snapshot can be trusted. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    internal JobHandle Job { get; }

    /// <summary>Frees the native memory. Totals and warnings stay readable; nodes, types and roots do not, and no analysis can start.</summary>
    public void Dispose()
    {
        Job.Dispose();
        GC.SuppressFinalize(this);
    }
}
