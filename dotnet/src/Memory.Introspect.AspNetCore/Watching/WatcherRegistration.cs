using System.Diagnostics.CodeAnalysis;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Options;
using static System.Diagnostics.CodeAnalysis.DynamicallyAccessedMemberTypes;

namespace Memory.Introspect.AspNetCore;

internal static class WatcherRegistration
{
    public static IServiceCollection AddWatcher<[DynamicallyAccessedMembers(PublicConstructors)] TWatcher, [DynamicallyAccessedMembers(PublicProperties | PublicParameterlessConstructor)] TOptions>(
        this IServiceCollection services, string section, Action<TOptions>? configure)
        where TWatcher : WatcherThread
        where TOptions : class, IWatcherOptions
    {
        ArgumentNullException.ThrowIfNull(services);
        OptionsBuilder<TOptions> options = services.AddOptions<TOptions>();

        // Binding twice would double the lists and undo the first call's settings.
        if (!services.Any(service => !service.IsKeyedService && service.ImplementationType == typeof(TWatcher)))
        {
            options.BindSettings(section).ValidateOnStart();
            services.AddSingleton<IValidateOptions<TOptions>>(new Validator<TOptions>(section)).AddWatcherMonitor().AddHostedService<TWatcher>();
        }

        if (configure is not null)
        {
            options.Configure(configure);
        }

        return services;
    }

    private sealed class Validator<T>(string section) : IValidateOptions<T>
        where T : class, IRuled
    {
        public ValidateOptionsResult Validate(string? name, T options) =>
            options.Problems(section) is [_, ..] problems ? ValidateOptionsResult.Fail(problems) : ValidateOptionsResult.Success;
    }
}
