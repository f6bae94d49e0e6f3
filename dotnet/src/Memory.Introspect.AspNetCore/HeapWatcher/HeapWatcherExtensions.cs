using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.DependencyInjection.Extensions;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>Adds the heap watcher to a host.</summary>
public static class HeapWatcherExtensions
{
    internal const string Section = "MemoryIntrospect:HeapWatcher";

    /// <summary>Watches this process's memory, and logs what leaks when it runs high or keeps growing. Only invalid options stop the host.</summary>
    /// <param name="services">The host's services.</param>
    /// <param name="configure">Runs after the section <c>MemoryIntrospect:HeapWatcher</c> is bound.</param>
    public static IServiceCollection AddHeapWatcher(this IServiceCollection services, Action<HeapWatcherOptions>? configure = null)
    {
        ArgumentNullException.ThrowIfNull(services);
        OptionsBuilder<HeapWatcherOptions> options = services.AddOptions<HeapWatcherOptions>();
        // Binding twice would double the lists and undo the first call's settings.
        if (!services.Any(service => service.ServiceType == typeof(IValidateOptions<HeapWatcherOptions>) && service.ImplementationType == typeof(Validator)))
        {
            options.BindSettings(Section).ValidateOnStart();
            services.TryAddEnumerable(ServiceDescriptor.Singleton<IValidateOptions<HeapWatcherOptions>, Validator>());
        }

        if (configure is not null)
        {
            options.Configure(configure);
        }

        return services.AddWatcherMonitor().AddHostedService<HeapWatcher>();
    }

    private sealed class Validator : IValidateOptions<HeapWatcherOptions>
    {
        public ValidateOptionsResult Validate(string? name, HeapWatcherOptions options)
        {
            (bool Holds, string Rule)[] rules =
            [
                (options.ThresholdBytes is null or > 0, "ThresholdBytes must be more than 0"),
                (options.LimitShares?.All(share => share is > 0 and < 1) ?? true, "LimitShares must each be between 0 and 1, such as 0.8"),
                (options.GrowthWindow > TimeSpan.Zero, "GrowthWindow must be more than 0"),
                (options.GrowthBytes is null or > 0, "GrowthBytes must be more than 0"),
                (options.CheckInterval.TotalMilliseconds is >= 1 and <= 86_400_000, "CheckInterval must be from 1 ms to a day"),
                (options.Cooldown >= TimeSpan.Zero, "Cooldown must not be negative"),
                (options.MaxCapturesPerDay > 0, "MaxCapturesPerDay must be more than 0"),
                (options.DiskQuotaBytes > 0, "DiskQuotaBytes must be more than 0"),
                (Enum.IsDefined(options.HeapCapture), "HeapCapture must be Walk, Snapshot or Auto"),
                (options.MemoryBudgetInMB is null or > 0, "MemoryBudgetInMB must be more than 0"),
                (options.IgnoredSuspectIds?.All(id => !string.IsNullOrWhiteSpace(id)) ?? true, "IgnoredSuspectIds must not hold a blank id"),
            ];
            string[] broken = [.. rules.Where(rule => !rule.Holds).Select(rule => $"HeapWatcherOptions.{rule.Rule}.")];
            return broken.Length == 0 ? ValidateOptionsResult.Success : ValidateOptionsResult.Fail(broken);
        }
    }
}
