using System.Net;
using Microsoft.AspNetCore.Authentication.Cookies;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.DataProtection;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>Kestrel on a loopback port, with a client for it.</summary>
internal sealed class DiagApp : IDisposable
{
    public const string Header = "X-Memory-Introspect: 1";

    private readonly HttpClient _client = new(new SocketsHttpHandler { UseProxy = false, AllowAutoRedirect = false });

    public DiagApp(Action<WebApplication> map, Action<IServiceCollection>? add = null, params string[] settings)
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder(["--urls=http://127.0.0.1:0", "--hostBuilder:reloadConfigOnChange=false", .. settings]);
        builder.Logging.ClearProviders().AddProvider(Log);
        add?.Invoke(builder.Services);
        App = builder.Build();
        map(App);
        App.Start();
        _client.BaseAddress = new Uri(App.Urls.Single());
    }

    public WebApplication App { get; }

    public RecordedLog Log { get; } = new();

    public string Origin => App.Urls.Single();

    public static DiagApp Open(params string[] settings) => new(app => app.MapMemoryIntrospect("/diag").AllowAnonymous(), null, settings);

    /// <summary>A scheme that nobody has signed in to.</summary>
    public static void AddSignIn(IServiceCollection services)
    {
        services.AddSingleton<IDataProtectionProvider>(new EphemeralDataProtectionProvider());
        services.AddAuthorization().AddAuthentication().AddCookie(o => o.Events = new CookieAuthenticationEvents
        {
            OnRedirectToLogin = redirect => Results.Unauthorized().ExecuteAsync(redirect.HttpContext),
        });

        // Data protection would otherwise write a key to the home folder.
        services.Remove(services.Single(service => service.ImplementationType?.Name == "DataProtectionHostedService"));
    }

    /// <param name="line">A method and a path, as in <c>POST /diag/heap</c>.</param>
    public async Task<HttpResponseMessage> SendAsync(string line, string[]? headers = null, HttpContent? body = null, CancellationToken cancellationToken = default)
    {
        using var request = new HttpRequestMessage(new HttpMethod(line.Split(' ')[0]), line.Split(' ')[1]) { Content = body };
        foreach (string[] header in (headers ?? [Header]).Select(header => header.Split(": ")))
        {
            request.Headers.Add(header[0], header[1]);
        }

        return await _client.SendAsync(request, cancellationToken);
    }

    public async Task<HttpResponseMessage> ExpectAsync(HttpStatusCode status, string line, string[]? headers = null, HttpContent? body = null)
    {
        HttpResponseMessage response = await SendAsync(line, headers, body);
        if (response.StatusCode != status)
        {
            Assert.Equal(status, response.StatusCode, $"{line} {string.Join(", ", headers ?? [])} ({await response.Content.ReadAsStringAsync()})");
        }

        return response;
    }

    public async Task<byte[]> FetchAsync(string line)
    {
        using HttpResponseMessage response = await ExpectAsync(HttpStatusCode.OK, line);
        Assert.True(response.Headers.CacheControl?.NoStore == true);
        return await response.Content.ReadAsByteArrayAsync();
    }

    public void Dispose()
    {
        _client.Dispose();
        App.StopAsync().GetAwaiter().GetResult();
        ((IDisposable)App).Dispose();
    }
}
