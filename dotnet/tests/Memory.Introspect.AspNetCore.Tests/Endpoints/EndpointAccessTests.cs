using Microsoft.AspNetCore.Authorization;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Options;
using static System.Net.HttpStatusCode;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class EndpointAccessTests
{
    private static readonly string[] Routes = ["GET /diag", "POST /diag/heap", "POST /diag/profile", "POST /diag/dump"];

    [Test]
    public static async Task An_app_starts_only_if_it_says_who_may_use_the_routes_and_others_get_401()
    {
        Assert.Contains("RequireAuthorization", Assert.Throws<InvalidOperationException>(() => _ = new DiagApp(app => app.MapMemoryIntrospect("/diag"), DiagApp.AddSignIn)).Message);

        using var direct = new DiagApp(app => app.MapMemoryIntrospect("/diag", o => o.AllowDumps = true).RequireAuthorization(), DiagApp.AddSignIn);
        using var grouped = new DiagApp(app => app.MapGroup("/diag").RequireAuthorization().MapMemoryIntrospect("/", o => o.AllowDumps = true), DiagApp.AddSignIn);
        using var fallback = new DiagApp(app => app.MapMemoryIntrospect("/diag", o => o.AllowDumps = true), services =>
        {
            DiagApp.AddSignIn(services);
            services.AddAuthorizationBuilder().SetFallbackPolicy(new AuthorizationPolicyBuilder().RequireAuthenticatedUser().Build());
        });
        foreach (DiagApp app in new[] { direct, grouped, fallback })
        {
            Assert.True(!app.App.Lifetime.ApplicationStopping.IsCancellationRequested);
            foreach (string route in Routes)
            {
                await app.ExpectAsync(Unauthorized, route);
            }
        }
    }

    [Test]
    public static async Task Unguarded_routes_in_a_group_are_closed_and_stop_the_app()
    {
        using var app = new DiagApp(app => app.MapGroup("/ops").MapMemoryIntrospect("/diag"));
        Assert.Contains("RequireAuthorization", app.Log.Await("UnguardedEndpoints"));
        Assert.True(app.App.Lifetime.ApplicationStopping.IsCancellationRequested);
        await app.ExpectAsync(Forbidden, "POST /ops/diag/heap");
    }

    [Test]
    public static async Task A_fallback_policy_alone_decides_who_gets_in()
    {
        using var app = new DiagApp(app => app.MapMemoryIntrospect("/diag"), services =>
            services.AddAuthorizationBuilder().SetFallbackPolicy(new AuthorizationPolicyBuilder().RequireAssertion(_ => true).Build()));
        await app.ExpectAsync(OK, "GET /diag");
    }

    [Test]
    public static void Options_out_of_range_stop_the_start() =>
        Assert.Contains("MaxProfileDuration", Assert.Throws<OptionsValidationException>(() => DiagApp.Open("--MemoryIntrospect:Endpoints:MaxProfileDuration=2.00:00:00")).Message);

    [Test]
    public static async Task Cross_site_oversized_and_malformed_requests_start_no_capture()
    {
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:MaxProfileDuration=00:00:20");
        await app.ExpectAsync(MethodNotAllowed, "GET /diag/heap");
        await app.ExpectAsync(NotFound, "POST /diag/dump");
        await app.ExpectAsync(Forbidden, "POST /diag/heap", []);
        foreach (string header in new[] { "Origin: https://example.test", "Origin: null", $"Origin: {app.Origin}0", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site" })
        {
            await app.ExpectAsync(Forbidden, "POST /diag/heap", [DiagApp.Header, header]);
        }

        await app.ExpectAsync(RequestEntityTooLarge, "POST /diag/heap", body: new StringContent("format=json"));
        await app.ExpectAsync(RequestEntityTooLarge, "POST /diag/heap", [DiagApp.Header, "Transfer-Encoding: chunked"], new StringContent("x"));
        await app.ExpectAsync(RequestUriTooLong, $"POST /diag/heap?format={new string('x', 10_000)}");
        foreach (string query in "heap?pid=1 heap?path=a heap?format=pprof heap?format= heap?format=json&format=html heap?seconds=1 profile?seconds=21 profile?seconds=0 profile?seconds=-1 profile?seconds=1e1 profile?seconds=99999999999".Split(' '))
        {
            await app.ExpectAsync(BadRequest, $"POST /diag/{query}");
        }

        Assert.Equal(0, app.Log["CaptureStarted"].Length);
        await app.ExpectAsync(OK, "POST /diag/heap?format=gcdump", [DiagApp.Header, $"Origin: {app.Origin}", "Sec-Fetch-Site: same-origin"]);
    }
}
