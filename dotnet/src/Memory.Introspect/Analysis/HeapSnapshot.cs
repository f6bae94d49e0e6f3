using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A heap at one moment, to compare a later one with: a <see cref="MemoryGraph"/>, a <see cref="HeapSummary"/> or a <see cref="HeapSurvey"/>.</summary>
public abstract partial class HeapSnapshot : IDisposable
{
    private protected HeapSnapshot(JobOutcome outcome, int? budgetInMB = null)
    {
        BudgetInMB = budgetInMB;
        TotalSize = outcome.Result.Number("bytes");
        Warnings = outcome.Warnings;
        Job = outcome.TakeJob();
    }

    /// <summary>The size of all objects, in bytes.</summary>
    public long TotalSize { get; }

    /// <summary>What limits how far this capture can be trusted. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    internal JobHandle Job { get; }

    /// <summary>What it was captured or loaded with, which also holds for each analysis of it.</summary>
    internal int? BudgetInMB { get; }

    /// <summary>Frees the native memory. Totals and warnings stay readable; nodes, types and roots do not, and no analysis can start.</summary>
    public void Dispose()
    {
        Job.Dispose();
        GC.SuppressFinalize(this);
    }

    /// <summary>A request about this one alone, which takes no budget.</summary>
    internal Request Use(string name, Action<Request>? writeFields = null)
    {
        Job.ThrowIfDisposed();
        return new Request(name, writeFields, Job);
    }

    internal void Save(string path) => Write("saveGraph", path);

    private protected void Write(string request, string path)
    {
        string fullPath = Arguments.FullPath(path);
        _ = Jobs.Run(Use(request, writer => writer.WriteString("path", fullPath)), static outcome => outcome.Warnings, CancellationToken.None);
    }
}
