using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.DependencyInjection.Extensions;

namespace Memory.Introspect.AspNetCore;

internal static class MonitoringExtensions
{
    internal static IServiceCollection AddWatcherMonitor(this IServiceCollection services)
    {
        services.TryAddSingleton<WatcherMonitor>();
        return services;
    }
}
