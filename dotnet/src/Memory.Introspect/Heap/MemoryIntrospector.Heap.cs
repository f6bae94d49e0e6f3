using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Captures the managed heap of a process. By default it does a full GC, and is paused while its heap is walked: see <see cref="MemoryIntrospectorOptions.HeapCapture"/>.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="cancellationToken">Ends the capture with <see cref="CaptureResult.Cancelled"/>.</param>
    /// <returns>The whole heap, or the reason why there is none. The task completes without the thread pool.</returns>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> is zero or negative.</exception>
    public Task<MemoryGraphResult> CollectMemoryGraphAsync(int processId, CancellationToken cancellationToken = default) =>
        CollectMemoryGraphAsync(processId, null, cancellationToken);

    /// <inheritdoc cref="CollectMemoryGraphAsync(int, CancellationToken)"/>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="progress">
    /// Told of changes about ten times a second, on the thread that waits for the capture.
    /// If it throws, the capture goes on without it and the result has a warning.
    /// </param>
    /// <param name="cancellationToken">Ends the capture with <see cref="CaptureResult.Cancelled"/>.</param>
    public Task<MemoryGraphResult> CollectMemoryGraphAsync(int processId, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken = default)
    {
        Request Collect(bool areAssembliesKept) => ProcessRequest("collectGraph", processId, writer =>
        {
            writer.WriteNumber("maxNodes", _options.MaxNodeCount);
            writer.WriteBoolean("expectLargeGraph", _options.ExpectLargeGraph);
            writer.WriteNumber("bufferMb", _options.CircularBufferSizeInMB);
            writer.WriteOptional("budgetMb", _options.MemoryBudgetInMB);
            writer.WriteString("heapCapture", _options.HeapCapture switch { HeapCaptureMode.Snapshot => "snapshot", HeapCaptureMode.Auto => "auto", _ => "walk" });
            writer.WriteBoolean("duplicateStrings", _options.FindDuplicateStrings);
            writer.WriteBoolean("assembliesKept", areAssembliesKept);
        });
        bool isOfThisProcess = IsThisProcess(processId);
        MemoryGraphResult Map(JobOutcome outcome) => new(outcome, _options, isOfThisProcess);
        return isOfThisProcess && _options.HeapCapture is not HeapCaptureMode.Snapshot
            ? Jobs.RunOwnWalkAsync(Collect, Map, progress, cancellationToken)
            : Jobs.RunAsync(Collect(false), Map, progress, cancellationToken);
    }

    /// <summary>
    /// Finds a heap's totals by type and its holders in little memory, where a graph would not fit. It needs what
    /// <see cref="HeapCaptureMode.Snapshot"/> needs. If memory is short, a collection may have to wait for it, up to two seconds.
    /// </summary>
    /// <inheritdoc cref="CollectMemoryGraphAsync(int, CancellationToken)" path="/param|/exception"/>
    /// <returns>The survey, or the reason why there is none. The task completes without the thread pool.</returns>
    public Task<HeapSurveyResult> SurveyHeapAsync(int processId, CancellationToken cancellationToken = default)
    {
        Request request = ProcessRequest("collectGraph", processId, writer =>
        {
            writer.WriteOptional("budgetMb", _options.MemoryBudgetInMB);
            writer.WriteString("heapCapture", "survey");
        });
        return Jobs.RunAsync(request, outcome => new HeapSurveyResult(outcome, _options.MemoryBudgetInMB), null, cancellationToken);
    }
}
