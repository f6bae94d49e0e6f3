using System.Diagnostics.Metrics;
using System.Runtime.CompilerServices;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.DependencyInjection.Extensions;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace Memory.Introspect.AspNetCore;

/// <summary>Adds the health check.</summary>
public static class MonitoringExtensions
{
    private static readonly ConditionalWeakTable<IServiceProvider, WatcherMonitor> UnregisteredMonitors = new();

    /// <summary>Adds a check that fails while the heap watcher has a leak suspect or reads 90% of the memory limit, and is degraded after a watcher's own failure.</summary>
    /// <param name="builder">The app's health checks.</param>
    /// <param name="name">The check's name in reports.</param>
    /// <param name="failureStatus">The status for a suspect or for short memory. The default does not fail a probe.</param>
    /// <param name="tags">Tags to filter checks by.</param>
    public static IHealthChecksBuilder AddMemoryIntrospect(this IHealthChecksBuilder builder, string name = "memory_introspect", HealthStatus failureStatus = HealthStatus.Degraded, IEnumerable<string>? tags = null)
    {
        ArgumentNullException.ThrowIfNull(builder);
        builder.Services.AddWatcherMonitor();
        return builder.AddCheck<WatcherHealthCheck>(name, failureStatus, tags ?? []);
    }

    internal static IServiceCollection AddWatcherMonitor(this IServiceCollection services)
    {
        services.AddMetrics().TryAddSingleton<WatcherMonitor>();
        return services;
    }

    /// <summary>The endpoints are mapped once services are fixed, and an app may have added no watcher.</summary>
    internal static WatcherMonitor GetWatcherMonitor(this IServiceProvider services) =>
        services.GetService<WatcherMonitor>() ?? UnregisteredMonitors.GetValue(services, static all => new WatcherMonitor(all.GetService<IMeterFactory>()));
}
