using System.Collections.Concurrent;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>A Kestrel app in this process, with a heap watcher, a route that leaks, and a log to read.</summary>
internal sealed class WatchedApp : IDisposable, ILoggerProvider, ILogger
{
    private static readonly ConcurrentQueue<Receipt> Receipts = new();

    private readonly ConcurrentQueue<(LogLevel Level, string Text)> _lines = new();
    private readonly WebApplication _app;
    private readonly HttpClient _client;

    public WatchedApp(string directory, Action<HeapWatcherOptions> configure)
    {
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        builder.Logging.ClearProviders().AddProvider(this).AddFilter("Microsoft", LogLevel.Warning);
        builder.Services.AddHeapWatcher(options =>
        {
            (options.Directory, options.CheckInterval, options.Cooldown) = (directory, TimeSpan.FromMilliseconds(50), TimeSpan.Zero);
            configure(options);
        });
        _app = builder.Build();
        _app.MapGet("/", () => "ok");
        _app.MapGet("/buy", () => Leak(20));
        _app.StartAsync().GetAwaiter().GetResult();
        _client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new Uri(_app.Urls.Single()) };
    }

    public string Log => string.Join('\n', _lines.Select(line => line.Text));

    public string[] Errors => [.. _lines.Where(line => line.Level >= LogLevel.Error).Select(line => line.Text)];

    /// <summary>Keeps about 1 KB for each receipt.</summary>
    public static string Leak(int receipts)
    {
        for (int i = 0; i < receipts; i++)
        {
            Receipts.Enqueue(new Receipt(new byte[1000]));
        }

        return "ok";
    }

    /// <summary>Puts this process under a stand-in container limit.</summary>
    public static void SetLimit(TempFolder cgroup, long bytes)
    {
        File.WriteAllText(cgroup["next"], bytes.ToString(CultureInfo.InvariantCulture));
        File.Move(cgroup["next"], cgroup["memory.max"], overwrite: true);
    }

    /// <summary>The native library reads the process's real environment, which .NET does not change.</summary>
    public static TempFolder StandInCgroup()
    {
        var cgroup = new TempFolder();
        Assert.Equal(0, setenv("MEMORY_INTROSPECT_CGROUP\0"u8.ToArray(), Encoding.UTF8.GetBytes(cgroup.Root + '\0'), 1));
        return cgroup;
    }

    public void Get(string path) => Assert.Equal("ok", _client.GetStringAsync(new Uri(path, UriKind.Relative)).GetAwaiter().GetResult());

    public string[] Lines(params string[] parts) => [.. _lines.Select(line => line.Text).Where(text => parts.Any(part => text.Contains(part, StringComparison.Ordinal)))];

    /// <summary>Waits for the line of that number, from 1, among those that hold one of the parts.</summary>
    public string Await(int number, params string[] parts)
    {
        long deadline = Environment.TickCount64 + 120_000;
        while (Lines(parts).Length < number)
        {
            Assert.True(Environment.TickCount64 < deadline, Log);
            Thread.Sleep(20);
        }

        return Lines(parts)[number - 1];
    }

    public void Stop() => _app.StopAsync().GetAwaiter().GetResult();

    public void Dispose()
    {
        Stop();
        _client.Dispose();
    }

    ILogger ILoggerProvider.CreateLogger(string categoryName) => this;

    IDisposable? ILogger.BeginScope<TState>(TState state) => null;

    bool ILogger.IsEnabled(LogLevel logLevel) => true;

    void ILogger.Log<TState>(LogLevel logLevel, EventId eventId, TState state, Exception? exception, Func<TState, Exception?, string> formatter) =>
        _lines.Enqueue((logLevel, formatter(state, exception)));

    [DllImport("libc")]
    private static extern int setenv(byte[] name, byte[] value, int overwrite);

    private sealed record Receipt(byte[] Body);
}
