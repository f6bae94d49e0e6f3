using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>A host with both watchers and no server. Each setting is <c>KEY=VALUE</c>, under <c>MemoryIntrospect</c>.</summary>
internal sealed class Hosted : IDisposable
{
    private readonly TempFolder _folder = new();
    private readonly IHost _host;

    public Hosted(params string[] settings)
    {
        HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(new());
        Configure(builder, _folder, Log, settings);
        builder.Services.AddHeapWatcher().AddCpuWatcher();
        _host = builder.Build();
        _host.Start();
    }

    public RecordedLog Log { get; } = new();

    public IServiceProvider Services => _host.Services;

    public HeapWatcherOptions Heap => Services.GetRequiredService<IOptions<HeapWatcherOptions>>().Value;

    public CpuWatcherOptions Cpu => Services.GetRequiredService<IOptions<CpuWatcherOptions>>().Value;

    public bool IsStopping => Services.GetRequiredService<IHostApplicationLifetime>().ApplicationStopping.IsCancellationRequested;

    public static void Configure(IHostApplicationBuilder builder, TempFolder folder, RecordedLog log, string[] settings)
    {
        builder.Configuration.AddInMemoryCollection([new("MemoryIntrospect:HeapWatcher:Directory", folder.Root)]);
        builder.Configuration.AddInMemoryCollection(settings.Select(it => it.Split('=', 2)).Select(it => KeyValuePair.Create<string, string?>($"MemoryIntrospect:{it[0]}", it[1])));
        builder.Logging.AddProvider(log).AddFilter("Microsoft", LogLevel.Warning).AddFilter("Memory.Introspect", LogLevel.Debug);
    }

    public void Dispose()
    {
        _host.StopAsync().GetAwaiter().GetResult();
        _host.Dispose();
        _folder.Dispose();
    }
}
