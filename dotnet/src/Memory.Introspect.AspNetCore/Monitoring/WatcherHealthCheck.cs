using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace Memory.Introspect.AspNetCore;

/// <summary>Reports what the watchers last saw. It captures nothing, so probes can call it often.</summary>
internal sealed class WatcherHealthCheck(WatcherMonitor monitor) : IHealthCheck
{
    private const double NearlyFull = 0.9;

    public Task<HealthCheckResult> CheckHealthAsync(HealthCheckContext context, CancellationToken cancellationToken = default)
    {
        List<string> findings = [];
        if (monitor.Suspects is [var top, ..])
        {
            findings.Add($"Leak suspect {top.Id}: {top.DisplayName} retains {top.RetainedBytes:N0} bytes.");
        }

        if (monitor.Memory is { LimitBytes: { } limit, UsedBytes: var used } && used >= NearlyFull * limit)
        {
            findings.Add($"Memory is at {used:N0} of {limit:N0} bytes.");
        }

        HealthStatus status = findings.Count > 0 ? context.Registration.FailureStatus : HealthStatus.Healthy;
        if (monitor.Failure is { } failure)
        {
            findings.Add($"A watcher failed: {failure}");

            // A fault of ours is no reason to restart the app.
            status = status is HealthStatus.Healthy ? HealthStatus.Degraded : status;
        }

        return Task.FromResult(new HealthCheckResult(status, findings.Count > 0 ? string.Join(' ', findings) : "The watchers have reported nothing."));
    }
}
