using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Splits a process's memory into GC heap, GC free space, other native memory and files. It causes no GC and no pause.</summary>
    /// <param name="processId">The target. This process is measured at once; another takes about a second.</param>
    /// <param name="cancellationToken">Ends the measuring with <see cref="CaptureResult.Cancelled"/>.</param>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> is zero or negative.</exception>
    public Task<MemoryUsageResult> MeasureMemoryAsync(int processId, CancellationToken cancellationToken = default)
    {
        Request request = ProcessRequest("measureMemory", processId, writer =>
        {
            if (IsThisProcess(processId))
            {
                writer.WriteNumber("gcHeapBytes", Math.Max(0, GC.GetTotalMemory(forceFullCollection: false)));
                writer.WriteNumber("gcCommittedBytes", GC.GetGCMemoryInfo().TotalCommittedBytes);
            }
        });
        return Jobs.RunAsync(request, static outcome => new MemoryUsageResult(outcome), null, cancellationToken);
    }

    /// <summary>
    /// Streams a heap walk to a <c>.nettrace</c> file and counts its objects by type. It builds no graph and has no node cap,
    /// so it works where <see cref="CollectMemoryGraphAsync(int, CancellationToken)"/> is over budget. The pause is the same.
    /// </summary>
    /// <param name="processId">The target, which may be this process.</param>
    /// <param name="path">The file, in a folder that exists. It appears whole or not at all.</param>
    /// <param name="baseline">An earlier graph, summary or <see cref="HeapWalkResult.Totals"/> to compare with.</param>
    /// <param name="maxFileBytes">A walk that needs a larger file fails with <see cref="MemoryIntrospectionErrorKind.TooLarge"/>.</param>
    /// <param name="cancellationToken">Ends the capture with <see cref="CaptureResult.Cancelled"/>.</param>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> or <paramref name="maxFileBytes"/> is zero or negative.</exception>
    /// <exception cref="ObjectDisposedException"><paramref name="baseline"/> has been disposed.</exception>
    public Task<HeapWalkResult> SaveHeapWalkAsync(int processId, string path, HeapSnapshot? baseline = null, long? maxFileBytes = null, CancellationToken cancellationToken = default)
    {
        string fullPath = Arguments.FullPath(path);
        Arguments.RequirePositive(maxFileBytes, nameof(maxFileBytes));
        baseline?.Job.ThrowIfDisposed();
        Request Save(bool areAssembliesKept) => ProcessRequest("saveHeapWalk", processId, writer =>
        {
            writer.WriteString("path", fullPath);
            writer.WriteBoolean("expectLargeGraph", _options.ExpectLargeGraph);
            writer.WriteNumber("bufferMb", _options.CircularBufferSizeInMB);
            writer.WriteOptional("budgetMb", _options.MemoryBudgetInMB);
            writer.WriteOptional("maxFileBytes", maxFileBytes);
            writer.WriteBoolean("assembliesKept", areAssembliesKept);
        }, baseline is null ? [] : [baseline.Job]);
        static HeapWalkResult Map(JobOutcome outcome) => new(outcome);
        return IsThisProcess(processId) ? Jobs.RunOwnWalkAsync(Save, Map, null, cancellationToken) : Jobs.RunAsync(Save(false), Map, null, cancellationToken);
    }
}
