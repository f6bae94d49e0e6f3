using System.Diagnostics.CodeAnalysis;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Routing;
using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore;

/// <summary>Maps the diagnostic endpoints.</summary>
public static class EndpointExtensions
{
    private const string Section = "MemoryIntrospect:Endpoints";

    /// <summary>Serves an index page, and heap and CPU captures of this process as reports and as files.</summary>
    /// <param name="endpoints">The app, or a group of its routes.</param>
    /// <param name="pattern">The index page's route. The captures are under it.</param>
    /// <param name="configure">Runs after the configuration is bound.</param>
    /// <returns>The routes. Unless the app has a fallback policy, it starts only if they get <c>RequireAuthorization</c> or <c>AllowAnonymous</c>.</returns>
    /// <exception cref="OptionsValidationException">An option is out of range.</exception>
    [RequiresDynamicCode(Settings.BinderNote)]
    public static IEndpointConventionBuilder MapMemoryIntrospect(this IEndpointRouteBuilder endpoints, [StringSyntax("Route")] string pattern, Action<MemoryIntrospectEndpointOptions>? configure = null)
    {
        ArgumentNullException.ThrowIfNull(endpoints);
        ArgumentNullException.ThrowIfNull(pattern);
        var options = new MemoryIntrospectEndpointOptions();
        if (endpoints.ServiceProvider.GetService<IConfiguration>() is { } configuration)
        {
            var settings = Settings.Read<MemoryIntrospectEndpointOptions>(configuration, Section);
            settings.Bind(options);
            settings.Log(endpoints.ServiceProvider.GetService<ILoggerFactory>()?.CreateLogger(typeof(CaptureEndpoint)) ?? NullLogger.Instance);
        }

        configure?.Invoke(options);
        if (((IRuled)options).Problems(Section) is [_, ..] problems)
        {
            throw new OptionsValidationException(Options.DefaultName, options.GetType(), problems);
        }

        Rehearsal.Run();
        var captures = new Captures(options, endpoints.ServiceProvider.GetWatcherMonitor());
        RouteGroupBuilder group = endpoints.MapGroup(pattern).ExcludeFromDescription();
        group.MapGet("/", new IndexPage(options).ServeAsync);
        group.MapPost("/heap", context => CaptureEndpoint.ServeAsync(context, captures.Heap));
        group.MapPost("/profile", context => CaptureEndpoint.ServeAsync(context, captures.Profile));
        if (options.AllowDumps)
        {
            group.MapPost("/dump", context => CaptureEndpoint.ServeAsync(context, captures.Dump));
        }

        AccessCheck.Require(endpoints, group, pattern);
        return group;
    }
}
