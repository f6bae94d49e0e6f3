using System.Collections.Concurrent;
using System.Net.WebSockets;
using System.Threading.Channels;
using Microsoft.AspNetCore.SignalR;
using Microsoft.Extensions.Caching.Memory;
using Microsoft.Extensions.Options;

namespace Gallery;

/// <summary>A service with three leaks of different sizes, beside a large catalog, a bounded cache and a ring of audit rows.</summary>
internal sealed class Shop : WebCase
{
    private static readonly byte[] Greeting = "{\"protocol\":\"json\",\"version\":1}\u001e{\"type\":1,\"invocationId\":\"1\",\"target\":\"Ping\",\"arguments\":[]}\u001e"u8.ToArray();

    protected override Delegate Handler => async (int number, Catalog catalog, PricingService pricing, IMemoryCache cache, Channel<OrderJob> orders) =>
    {
        string page = cache.GetOrCreate($"product:{number}", entry =>
        {
            entry.Size = 1;
            return catalog.Products[number % catalog.Products.Count].Name + Payload.Text(number);
        })!;
        await orders.Writer.WriteAsync(new OrderJob(number, $"customer-{number}"));
        return pricing.Price(page.Length);
    };

    protected override void AddServices(IServiceCollection services)
    {
        services.AddMemoryCache(options => options.SizeLimit = Limit).AddSignalR();
        services.AddSingleton<Catalog>().AddSingleton<PresenceTracker>().AddSingleton<AuditLog>().AddScoped<PricingService>();
        services.AddSingleton(Channel.CreateBounded<OrderJob>(Limit)).AddHostedService<OrderWorker>();
    }

    protected override void Configure(WebApplication app)
    {
        app.Use(async (context, next) =>
        {
            await next(context);
            context.RequestServices.GetRequiredService<AuditLog>().Add(context.Request.Path);
        });
        app.MapHub<ChatHub>("/chat/hub");
    }

    protected override void Operate(int number)
    {
        base.Operate(number);
        Chat($"user-{number}").GetAwaiter().GetResult();
    }

    private static async Task Chat(string user)
    {
        using var socket = new ClientWebSocket();
        await socket.ConnectAsync(new Uri($"ws://{Client.BaseAddress!.Authority}/chat/hub?user={user}"), Client, default);
        await socket.SendAsync(Greeting, WebSocketMessageType.Text, true, default);
        byte[] reply = new byte[256];
        while ((await socket.ReceiveAsync(reply, default)).Count > 0 && reply.AsSpan().IndexOf("\"type\":3"u8) < 0)
        {
        }

        await socket.CloseAsync(WebSocketCloseStatus.NormalClosure, "", default);
    }
}

internal sealed record Article(int Id, string Name);

internal sealed record OrderJob(int ProductId, string Customer);

internal sealed class Catalog
{
    public Dictionary<int, Article> Products { get; } = Enumerable.Range(0, 20_000).ToDictionary(id => id, id => new Article(id, $"{id,200}"));
}

internal sealed class AuditLog
{
    private readonly ConcurrentQueue<string> _rows = new();

    public void Add(string row)
    {
        _rows.Enqueue(row);
        while (_rows.Count > 200)
        {
            _rows.TryDequeue(out _);
        }
    }
}

/// <summary>The large leak: it drops what <c>OnChange</c> returns.</summary>
internal sealed class PricingService : Payload, IDisposable
{
    private readonly IDisposable? _subscription;
    private TaxSettings _settings;

    public PricingService(IOptionsMonitor<TaxSettings> monitor)
    {
        _settings = monitor.CurrentValue;
        IDisposable? subscription = monitor.OnChange(changed => _settings = changed);
        _subscription = Case.IsFixed ? subscription : null;
    }

    public int Price(int net) => net * (100 + _settings.Percent) / 100;

    public void Dispose() => _subscription?.Dispose();
}

/// <summary>The middle one: it never disposes its linked token sources.</summary>
internal sealed class OrderWorker(Channel<OrderJob> orders, IHubContext<ChatHub> hub) : BackgroundService
{
    protected override async Task ExecuteAsync(CancellationToken stoppingToken)
    {
        await foreach (OrderJob job in orders.Reader.ReadAllAsync(stoppingToken))
        {
            var linked = CancellationTokenSource.CreateLinkedTokenSource(stoppingToken);
            linked.Token.Register(() => Console.Error.WriteLine($"The order of {job.Customer} was abandoned."));
            await hub.Clients.Group("ops").SendAsync("order", job.ProductId, linked.Token);
            if (Case.IsFixed)
            {
                linked.Dispose();
            }
        }
    }
}

/// <summary>The small one: it adds by connection, and removes by user.</summary>
internal sealed class PresenceTracker
{
    private readonly ConcurrentDictionary<string, string> _online = new();
    private readonly ConcurrentDictionary<string, string> _rooms = new();

    public void Join(string connection, string user) => (_online[connection], _rooms[user]) = (user, "lobby");

    public void Leave(string connection, string user)
    {
        _online.TryRemove(Case.IsFixed ? connection : user, out _);
        _rooms.TryRemove(user, out _);
    }
}

internal sealed class ChatHub(PresenceTracker presence) : Hub
{
    public string Ping() => Context.ConnectionId;

    public override Task OnConnectedAsync()
    {
        string user = Context.GetHttpContext()!.Request.Query["user"]!;
        Context.Items["user"] = user;
        presence.Join(Context.ConnectionId, user);
        return Task.CompletedTask;
    }

    public override Task OnDisconnectedAsync(Exception? exception)
    {
        presence.Leave(Context.ConnectionId, (string)Context.Items["user"]!);
        return Task.CompletedTask;
    }
}
