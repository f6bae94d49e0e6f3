using Microsoft.AspNetCore.Authorization;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Routing;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Keeps an app from serving the routes unless it has said who may use them.</summary>
internal sealed partial class AccessCheck(IServiceProvider services, string pattern)
{
    private string Problem => $"MapMemoryIntrospect(\"{pattern}\") does not say who may use it. Add RequireAuthorization(...) or AllowAnonymous() to it, or set a fallback authorization policy.";

    /// <summary>Call it while <paramref name="group"/> is the latest thing mapped on <paramref name="parent"/>.</summary>
    public static void Require(IEndpointRouteBuilder parent, IEndpointConventionBuilder group, string pattern)
    {
        var check = new AccessCheck(parent.ServiceProvider, pattern);
        group.Finally(check.CloseIfUnguarded);
        if (parent is IApplicationBuilder app)
        {
            // The pipeline is built as the host starts, after every convention and before the server listens.
            EndpointDataSource routes = parent.DataSources.Last();
            app.Use(next => check.HasClosedAny(routes) ? throw new InvalidOperationException(check.Problem) : next);
        }
        else
        {
            // A group or UseEndpoints gives no way into the pipeline, and what this event throws is only logged.
            IHostApplicationLifetime lifetime = parent.ServiceProvider.GetRequiredService<IHostApplicationLifetime>();
            lifetime.ApplicationStarted.Register(() => check.StopIfUnguarded(lifetime));
        }
    }

    private void CloseIfUnguarded(EndpointBuilder endpoint)
    {
        if (endpoint.Metadata.Any(item => item is IAuthorizeData or IAllowAnonymous))
        {
            return;
        }

        if (services.GetService<IAuthorizationPolicyProvider>()?.GetFallbackPolicyAsync().GetAwaiter().GetResult() is { } fallback)
        {
            // Made explicit, because only then does routing refuse a request that no authorization middleware has seen.
            endpoint.Metadata.Add(new AuthorizeAttribute());
            endpoint.Metadata.Add(fallback);
            return;
        }

        endpoint.Metadata.Add(this);
        endpoint.RequestDelegate = context => Reply.Error(StatusCodes.Status403Forbidden, "forbidden", Problem).SendAsync(context);
    }

    private bool HasClosedAny(EndpointDataSource routes) => routes.Endpoints.Any(endpoint => endpoint.Metadata.Contains(this));

    private void StopIfUnguarded(IHostApplicationLifetime lifetime)
    {
        if (HasClosedAny(services.GetRequiredService<EndpointDataSource>()))
        {
            LogUnguarded(services.GetRequiredService<ILogger<AccessCheck>>(), Problem);
            Environment.ExitCode = 1;
            lifetime.StopApplication();
        }
    }

    [LoggerMessage(1, LogLevel.Critical, "Stopping the app. {Problem}", EventName = "UnguardedEndpoints")]
    private static partial void LogUnguarded(ILogger logger, string problem);
}
