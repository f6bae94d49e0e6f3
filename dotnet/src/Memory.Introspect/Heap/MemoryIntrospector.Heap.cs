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
    public Task<MemoryGraphResult> CollectMemoryGraphAsync(int processId, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken = default) =>
        CollectAsync(processId, HeapForm.Graph, outcome => new MemoryGraphResult(outcome, _options, IsThisProcess(processId)), progress, cancellationToken);

    /// <summary>
    /// Finds a heap's totals by type and its holders in little memory, where a graph would not fit. It needs what
    /// <see cref="HeapCaptureMode.Snapshot"/> needs. If memory is short, a collection may have to wait for it, up to two seconds.
    /// </summary>
    /// <inheritdoc cref="CollectMemoryGraphAsync(int, CancellationToken)" path="/param|/exception"/>
    /// <returns>The survey, or the reason why there is none. The task completes without the thread pool.</returns>
    public Task<HeapSurveyResult> SurveyHeapAsync(int processId, CancellationToken cancellationToken = default) =>
        CollectAsync(processId, HeapForm.Survey, outcome => new HeapSurveyResult(outcome, _options.MemoryBudgetInMB), null, cancellationToken);

    /// <summary>
    /// Samples a process's allocations until the result is disposed, for up to 2% of its CPU time and 10 MB. Walks, snapshots and surveys that
    /// are taken meanwhile show the lines that allocated each suspect. It needs .NET 8 or later, and what <see cref="HeapCaptureMode.Snapshot"/> needs.
    /// </summary>
    /// <inheritdoc cref="CollectMemoryGraphAsync(int, CancellationToken)" path="/param|/exception"/>
    /// <returns>The tracking, once it has begun, or the reason why it has not.</returns>
    public Task<AllocationTracking> TrackAllocationsAsync(int processId, CancellationToken cancellationToken = default) =>
        Jobs.RunAsync(ProcessRequest("trackAllocations", processId, static _ => { }), static outcome => new AllocationTracking(outcome), null, cancellationToken);

    /// <summary>Captures this process, and waits on the calling thread.</summary>
    internal GraphOrSurveyResult CollectOwnHeap(HeapForm form, CancellationToken cancellationToken) =>
        CollectAsync(Environment.ProcessId, form, outcome => new GraphOrSurveyResult(outcome, _options.MemoryBudgetInMB), null, cancellationToken).GetAwaiter().GetResult();

    /// <summary>Captures this process, and waits on the calling thread. <paramref name="collections"/> is that option of the request.</summary>
    internal MemoryGraphResult CollectOwnGraph(string? collections, CancellationToken cancellationToken) =>
        CollectAsync(Environment.ProcessId, HeapForm.Graph, outcome => new MemoryGraphResult(outcome, _options, true), null, cancellationToken, collections).GetAwaiter().GetResult();

    private Task<T> CollectAsync<T>(int processId, HeapForm form, Func<JobOutcome, T> map, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken, string? collections = null)
    {
        string mode = form is HeapForm.Survey ? "survey" : _options.HeapCapture switch { HeapCaptureMode.Snapshot => "snapshot", HeapCaptureMode.Auto => "auto", _ => "walk" };
        Request Collect(bool areAssembliesKept) => ProcessRequest("collectGraph", processId, writer =>
        {
            writer.WriteNumber("maxNodes", _options.MaxNodeCount);
            writer.WriteBoolean("expectLargeGraph", _options.ExpectLargeGraph);
            writer.WriteNumber("bufferMb", _options.CircularBufferSizeInMB);
            writer.WriteOptional("budgetMb", _options.MemoryBudgetInMB);
            writer.WriteString("heapCapture", mode);
            writer.WriteBoolean("allowSurvey", form is HeapForm.WhicheverFits);
            writer.WriteBoolean("duplicateStrings", _options.FindDuplicateStrings && form is HeapForm.Graph);
            writer.WriteBoolean("assembliesKept", areAssembliesKept);
            writer.WriteJson("collections", collections ?? "null");
        });
        return IsThisProcess(processId) && mode is "walk" or "auto"
            ? Jobs.RunOwnWalkAsync(Collect, map, progress, cancellationToken)
            : Jobs.RunAsync(Collect(false), map, progress, cancellationToken);
    }
}
