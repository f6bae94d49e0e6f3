using Microsoft.Extensions.DependencyInjection;

namespace Memory.Introspect.AspNetCore;

/// <summary>Adds the CPU watcher.</summary>
public static class CpuWatcherExtensions
{
    internal const string Section = "MemoryIntrospect:CpuWatcher";

    /// <summary>Samples this process when its CPU use stays high, and logs the hot methods with their callers. It works while the thread pool is starved.</summary>
    /// <param name="services">The host's services.</param>
    /// <param name="configure">Runs after the configuration is bound. Options that are out of range stop the host from starting.</param>
    public static IServiceCollection AddCpuWatcher(this IServiceCollection services, Action<CpuWatcherOptions>? configure = null)
    {
        ArgumentNullException.ThrowIfNull(services);
        var options = services.AddOptions<CpuWatcherOptions>();
        if (!services.Any(service => !service.IsKeyedService && service.ImplementationType == typeof(CpuWatcher)))
        {
            options.BindSettings(Section)
                .Validate(o => o.ThresholdShare is > 0 and <= 1, $"{Section}:ThresholdShare must be above 0 and at most 1.")
                .Validate(o => o.CheckInterval.TotalMilliseconds >= 100 && o.CheckInterval.TotalHours <= 1, $"{Section}:CheckInterval must be from 100 ms to 1 hour.")
                .Validate(o => o.SustainedFor >= TimeSpan.Zero, $"{Section}:SustainedFor must not be negative.")
                .Validate(o => o.SampleDuration > TimeSpan.Zero && o.SampleDuration.TotalMinutes <= 10, $"{Section}:SampleDuration must be above zero and at most 10 minutes.")
                .Validate(o => o.Cooldown >= TimeSpan.Zero, $"{Section}:Cooldown must not be negative.")
                .Validate(o => o.MaxCapturesPerDay > 0, $"{Section}:MaxCapturesPerDay must be above zero.")
                .Validate(o => o.DiskQuotaBytes > 0, $"{Section}:DiskQuotaBytes must be above zero.")
                .ValidateOnStart();
            services.AddWatcherMonitor().AddHostedService<CpuWatcher>();
        }

        if (configure is not null)
        {
            options.Configure(configure);
        }

        return services;
    }
}
