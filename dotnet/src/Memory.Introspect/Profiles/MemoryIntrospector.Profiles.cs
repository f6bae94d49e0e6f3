using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Samples the call stacks of a process, and ranks its methods by the CPU time that they use.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="duration">How long to sample. The call lasts at least this long, unless it fails, is cancelled, or the target exits.</param>
    /// <param name="cancellationToken">Ends the sampling with <see cref="CaptureResult.Cancelled"/> and the samples so far.</param>
    /// <returns>The profile, or the reason why there is none. The task completes without the thread pool.</returns>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> or <paramref name="duration"/> is zero or negative.</exception>
    public Task<SamplingProfileResult> CollectSamplingProfileAsync(int processId, TimeSpan duration, CancellationToken cancellationToken = default)
    {
        if (duration <= TimeSpan.Zero)
        {
            throw Arguments.OutOfRange(nameof(duration), duration, "must be greater than zero");
        }

        Request request = ProcessRequest("sample", processId, writer =>
        {
            writer.WriteNumber("durationMs", (long)Math.Ceiling(duration.TotalMilliseconds));
            writer.WriteNumber("bufferMb", _options.CircularBufferSizeInMB);
            writer.WriteString("sampler", _options.Sampler is CpuSampler.Timer ? "timer" : "runtime");
            if (_options.MemoryBudgetInMB is { } budget)
            {
                writer.WriteNumber("budgetMb", budget);
            }
        });
        return Jobs.RunAsync(request, outcome => new SamplingProfileResult(outcome, _options.SamplingExcludedModules), null, cancellationToken);
    }
}
