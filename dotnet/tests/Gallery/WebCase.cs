namespace Gallery;

/// <summary>A case whose operations are requests to Kestrel on loopback, several at a time.</summary>
internal abstract class WebCase : Case
{
    private const int Clients = 4;

    protected static HttpClient Client { get; } = new(new SocketsHttpHandler { UseProxy = false });

    protected abstract Delegate Handler { get; }

    public override void Start() => Start(_ => { });

    public WebApplication Start(Action<WebApplicationBuilder> prepare)
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        AddServices(builder.Services);
        prepare(builder);
        WebApplication app = builder.Build();
        app.MapGet("/{number}", Handler);
        Configure(app);
        app.Start();
        Client.BaseAddress = new Uri(app.Urls.Single());
        return app;
    }

    public override void Load(int first, int count) => Task.WaitAll(Enumerable.Range(0, Clients)
        .Select(client => Task.Factory.StartNew(
            () => base.Load(first + (client * count / Clients), count / Clients), TaskCreationOptions.LongRunning))
        .ToArray());

    protected virtual void AddServices(IServiceCollection services)
    {
    }

    protected virtual void Configure(WebApplication app)
    {
    }

    protected override void Operate(int number)
    {
        using var request = new HttpRequestMessage(HttpMethod.Get, $"/{number}");
        Client.Send(request).EnsureSuccessStatusCode().Dispose();
    }
}
