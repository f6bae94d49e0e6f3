using System.Diagnostics.Metrics;
using Memory.Introspect.AspNetCore;

namespace ApiListing;

internal static class Web
{
    public static List<string> Lines()
    {
        List<string> lines = [];
        using var listener = new MeterListener();
        listener.InstrumentPublished = (instrument, _) =>
        {
            if (instrument.Meter.Name.StartsWith("Memory", StringComparison.Ordinal))
            {
                lines.Add($"metric {instrument.Meter.Name} {instrument.Name} {instrument.GetType().Name.Split('`')[0]} {instrument.Unit}");
            }
        };
        listener.Start();

        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(["--urls=http://127.0.0.1:0", "--MemoryIntrospect:Endpoints:AllowDumps=true"]);
        builder.Logging.ClearProviders();
        builder.Services.AddHealthChecks().AddMemoryIntrospect();
        builder.Services.AddCpuWatcher();
        using WebApplication app = builder.Build();
        app.MapMemoryIntrospect("/PREFIX").AllowAnonymous();
        app.Start();
        foreach (RouteEndpoint route in ((IEndpointRouteBuilder)app).DataSources.SelectMany(source => source.Endpoints).Cast<RouteEndpoint>())
        {
            IEnumerable<string> methods = route.Metadata.GetMetadata<IHttpMethodMetadata>()?.HttpMethods ?? ["ANY"];
            lines.AddRange(methods.Select(method => $"route {method} {route.RoutePattern.RawText}"));
        }

        return lines;
    }
}
