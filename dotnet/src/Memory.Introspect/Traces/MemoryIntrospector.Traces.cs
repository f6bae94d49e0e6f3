using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Records the events of a process straight to a <c>.nettrace</c> file.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="path">The file to write. It appears when the trace has ended.</param>
    /// <param name="options">What to record and when to stop. Null records CPU samples and the runtime's usual events until cancelled.</param>
    /// <param name="cancellationToken">Ends the trace normally, so the result is a success. Only a trace that has not begun is <see cref="CaptureResult.Cancelled"/>.</param>
    /// <returns>How the trace ended. A malformed provider fails it with <see cref="MemoryIntrospectionErrorKind.InvalidArgument"/>.</returns>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> or the duration is zero or negative.</exception>
    public Task<TraceResult> CollectTraceAsync(int processId, string path, TraceCollectionOptions? options = null, CancellationToken cancellationToken = default)
    {
        string fullPath = Arguments.FullPath(path);
        Request request = TraceRequest(processId, options ?? new(), fullPath);
        return Jobs.RunAsync(request, outcome => new TraceResult(outcome, fullPath), null, cancellationToken);
    }

    /// <summary>Samples what a process allocates, by type and by call stack. No file is written.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="duration">How long to record.</param>
    /// <param name="cancellationToken">Ends the recording early. The report covers the time until then.</param>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> or <paramref name="duration"/> is zero or negative.</exception>
    public Task<TraceReportResult<AllocationReport>> CollectAllocationsAsync(int processId, TimeSpan duration, CancellationToken cancellationToken = default) =>
        CollectReportAsync(processId, "allocations", duration, AllocationReport.Of, cancellationToken);

    /// <summary>Records the collections of a process and how long they pause it. No file is written.</summary>
    /// <inheritdoc cref="CollectAllocationsAsync"/>
    public Task<TraceReportResult<GcPauseReport>> CollectGcPausesAsync(int processId, TimeSpan duration, CancellationToken cancellationToken = default) =>
        CollectReportAsync(processId, "gc-collect", duration, GcPauseReport.Of, cancellationToken);

    private Task<TraceReportResult<T>> CollectReportAsync<T>(int processId, string profile, TimeSpan duration, Func<JobOutcome, CancellationToken, T> report, CancellationToken cancellationToken)
        where T : TraceReport
    {
        Request request = TraceRequest(processId, new() { Profiles = { profile }, Duration = duration }, null);
        return Jobs.RunAsync(request, outcome => new TraceReportResult<T>(outcome, report), null, cancellationToken);
    }

    private Request TraceRequest(int processId, TraceCollectionOptions options, string? path) => ProcessRequest("collectTrace", processId, writer =>
    {
        options.WriteTo(writer);
        writer.WriteNumber("bufferMb", _options.CircularBufferSizeInMB);
        if (path is not null)
        {
            writer.WriteString("path", path);
        }

        if (_options.MemoryBudgetInMB is { } budget)
        {
            writer.WriteNumber("budgetMb", budget);
        }
    });
}
