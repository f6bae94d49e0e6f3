using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Checks whether a process can be captured, and says what to do where it cannot. It changes nothing in the process.</summary>
    /// <param name="processId">The target, which may be this process. <see cref="MemoryIntrospectorOptions.DiagnosticPort"/> plays no part.</param>
    /// <param name="cancellationToken">Ends the checks with <see cref="CaptureResult.Cancelled"/>.</param>
    /// <exception cref="ArgumentOutOfRangeException"><paramref name="processId"/> is zero or negative.</exception>
    public Task<ProcessCheckResult> CheckProcessAsync(int processId, CancellationToken cancellationToken = default)
    {
        Arguments.RequirePositive(processId, nameof(processId));
        var request = new Request("checkProcess", writer =>
        {
            writer.WriteNumber("pid", processId);
            writer.WriteNumber("timeoutMs", _timeoutMs);
        });
        return Jobs.RunAsync(request, static outcome => new ProcessCheckResult(outcome), null, cancellationToken);
    }
}
