using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Collects the EventCounters and meters of a process for a length of time.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="duration">How long to collect. The first values come after one refresh interval.</param>
    /// <param name="options">Which counters, or null for the runtime's own, once a second.</param>
    /// <param name="cancellationToken">Ends the run with <see cref="CaptureResult.Cancelled"/> and the values so far.</param>
    /// <returns>The values. Past about 70,000, the rest are left out with a warning: use <see cref="MonitorCountersAsync"/> for long runs.</returns>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/>, <paramref name="duration"/> or an option is zero or negative.</exception>
    public Task<CountersResult> CollectCountersAsync(int processId, TimeSpan duration, CounterOptions? options = null, CancellationToken cancellationToken = default)
    {
        if (duration <= TimeSpan.Zero)
        {
            throw Arguments.OutOfRange(nameof(duration), duration, "must be greater than zero");
        }

        var values = new List<CounterValue>();
        return Jobs.RunAsync(CountersRequest(processId, duration, options), outcome => new CountersResult(outcome, values.AsReadOnly()), null, cancellationToken, job =>
        {
            // Left in the native queue until the end, the values are bounded by it, and stay off a heap that they may be measuring.
            job.Wait(NativeMethods.NoTimeout);
            LiveColumn.Follow(job, line => values.Add(new CounterValue(line)));
        });
    }

    /// <summary>Hands on the EventCounters and meters of a process as they arrive, until it is cancelled or the process exits.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="onValue">Called for each value in turn, on a thread that is not the pool's. If it throws, the run ends and the task has that exception.</param>
    /// <param name="options">Which counters, or null for the runtime's own, once a second.</param>
    /// <param name="cancellationToken">Ends the run with <see cref="CaptureResult.Cancelled"/>.</param>
    /// <returns>How the run ended, and its warnings.</returns>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> or an option is zero or negative.</exception>
    public Task<CountersResult> MonitorCountersAsync(int processId, Action<CounterValue> onValue, CounterOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(onValue);
        return Jobs.RunAsync(
            CountersRequest(processId, null, options),
            outcome => new CountersResult(outcome, Array.Empty<CounterValue>()),
            null,
            cancellationToken,
            job => LiveColumn.Follow(job, line => onValue(new CounterValue(line))));
    }

    private Request CountersRequest(int processId, TimeSpan? duration, CounterOptions? options) => ProcessRequest("collectCounters", processId, writer =>
    {
        writer.WriteBoolean("live", true);
        options?.WriteTo(writer);
        if (duration is { } length)
        {
            writer.WriteNumber("durationMs", (long)Math.Ceiling(length.TotalMilliseconds));
        }
    });
}
