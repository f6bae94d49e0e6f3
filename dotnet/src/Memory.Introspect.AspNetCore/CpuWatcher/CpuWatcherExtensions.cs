using System.Diagnostics.CodeAnalysis;
using Microsoft.Extensions.DependencyInjection;

namespace Memory.Introspect.AspNetCore;

/// <summary>Adds the CPU watcher.</summary>
public static class CpuWatcherExtensions
{
    internal const string Section = "MemoryIntrospect:CpuWatcher";

    /// <summary>Samples this process when its CPU use stays high, and logs the hot methods with their callers. It works while the thread pool is starved.</summary>
    /// <param name="services">The host's services.</param>
    /// <param name="configure">Runs after the configuration is bound. Options that are out of range stop the host from starting.</param>
    [RequiresDynamicCode(Settings.BinderNote)]
    public static IServiceCollection AddCpuWatcher(this IServiceCollection services, Action<CpuWatcherOptions>? configure = null) =>
        services.AddWatcher<CpuWatcher, CpuWatcherOptions>(Section, configure);
}
