using Microsoft.Extensions.Configuration;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>A host whose watcher takes any spinning for load, however little of the machine it gets.</summary>
internal sealed class CpuWatched : IDisposable
{
    private readonly IHost _host;

    public CpuWatched(string? directory, params string[] settings)
        : this(options => options.Directory = directory, settings)
    {
    }

    public CpuWatched(Action<CpuWatcherOptions> configure, params string[] settings)
    {
        string threshold = FormattableString.Invariant($"ThresholdShare={0.03 / Environment.ProcessorCount}");
        string[] all = [threshold, "CheckInterval=00:00:00.1", "SustainedFor=00:00:00", "SampleDuration=00:00:00.2", .. settings];
        HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(null);
        builder.Configuration.AddCommandLine([.. all.Select(setting => $"MemoryIntrospect:CpuWatcher:{setting}")]);
        builder.Logging.AddProvider(Log);
        builder.Services.AddCpuWatcher(configure).AddCpuWatcher();
        _host = builder.Build();
        _host.Start();
    }

    public RecordedLog Log { get; } = new();

    /// <summary>Those that the watcher reads.</summary>
    public CpuWatcherOptions Options => _host.Services.GetRequiredService<IOptions<CpuWatcherOptions>>().Value;

    public int Captures => Log["HotMethods"].Length + Log["CpuWatcherFailed"].Length;

    public void Dispose()
    {
        _host.StopAsync().GetAwaiter().GetResult();
        _host.Dispose();
    }
}
