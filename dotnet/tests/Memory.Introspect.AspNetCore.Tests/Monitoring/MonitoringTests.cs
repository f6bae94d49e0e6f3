using System.Collections.Concurrent;
using System.Diagnostics.Metrics;
using System.Text.Json;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Diagnostics.HealthChecks;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class MonitoringTests
{
    [Test]
    public static async Task The_health_check_follows_suspects_memory_and_failures()
    {
        using ServiceProvider services = new ServiceCollection().AddLogging().AddHealthChecks().AddMemoryIntrospect(failureStatus: HealthStatus.Unhealthy).Services.BuildServiceProvider();
        WatcherMonitor monitor = services.GetWatcherMonitor();
        await Expect(HealthStatus.Healthy, () => monitor.MemoryRead(1000, null));
        await Expect(HealthStatus.Unhealthy, () => monitor.SuspectsFound([Suspect(7)]), "Type7");
        await Expect(HealthStatus.Healthy, () => monitor.SuspectsFound([]));
        await Expect(HealthStatus.Unhealthy, () => monitor.MemoryRead(90, 100), "90 of 100");
        await Expect(HealthStatus.Healthy, () => monitor.MemoryRead(89, 100));
        await Expect(HealthStatus.Degraded, () => monitor.Failed("The disk is full."), "disk is full");
        await Expect(HealthStatus.Healthy, () => monitor.CaptureFinished("heap", true, TimeSpan.Zero));

        async Task Expect(HealthStatus status, Action change, string words = "")
        {
            change();
            HealthReportEntry entry = (await services.GetRequiredService<HealthCheckService>().CheckHealthAsync()).Entries["memory_introspect"];
            Assert.Equal(status, entry.Status);
            Assert.Contains(words, entry.Description!);
        }
    }

    [Test]
    public static async Task A_listener_sees_each_metric()
    {
        using var seen = new Readings();
        using var app = DiagApp.Open();
        Assert.Equal("suspects", string.Join(' ', seen.Read().Keys));

        await app.FetchAsync("POST /diag/heap?format=gcdump");
        WatcherMonitor monitor = app.App.Services.GetWatcherMonitor();
        monitor.CaptureFinished("cpu", false, TimeSpan.Zero);
        monitor.MemoryRead(30, 40);
        monitor.SuspectsFound([Suspect(7)]);
        var values = seen.Read();
        Assert.Equal(1, values["captures heap success"]);
        Assert.Equal(1, values["captures cpu failure"]);
        Assert.True(values["capture.pause heap"] > 0 && !values.ContainsKey("capture.pause cpu"));
        Assert.True(values["heap.objects"] > 1000 && values["heap.size"] > 20 * values["heap.objects"]);
        Assert.Equal((30, 40, 1, 100), (values["memory.usage"], values["memory.limit"], values["suspects"], values["suspect.retained id7 Type7"]));
    }

    [Test]
    public static void Suspects_get_a_bounded_number_of_labels()
    {
        using var seen = new Readings();
        using ServiceProvider services = new ServiceCollection().AddWatcherMonitor().BuildServiceProvider();
        for (int round = 0; round < 10; round++)
        {
            services.GetWatcherMonitor().SuspectsFound([.. Enumerable.Range(8 * round, 8).Select(Suspect)]);
            Assert.Equal(round < 4 ? 300 : 800, seen.Read()["suspect.retained other other"]);
        }

        Assert.Equal(21, seen.Read().Keys.Count(key => key.StartsWith("suspect.retained", StringComparison.Ordinal)));
    }

    private static LeakSuspect Suspect(int number) => new(new Interop.Json(JsonSerializer.SerializeToUtf8Bytes(
        new { id = $"id{number}", type = "T", displayName = $"Type{number}", count = 1, retainedBytes = 100, path = new List<string> { "root" }, outline = Array.Empty<string>(), alsoHeldBy = Array.Empty<string>(), share = 1 })));

    /// <summary>The latest value of each series, by its name and label values.</summary>
    private sealed class Readings : IDisposable
    {
        private readonly MeterListener _listener = new();
        private readonly ConcurrentDictionary<string, double> _values = new();

        public Readings()
        {
            _listener.InstrumentPublished = (instrument, listener) =>
            {
                if (instrument.Meter.Name == "Memory.Introspect")
                {
                    listener.EnableMeasurementEvents(instrument);
                }
            };
            _listener.SetMeasurementEventCallback<long>((instrument, value, labels, _) => Keep(instrument, value, labels));
            _listener.SetMeasurementEventCallback<double>((instrument, value, labels, _) => Keep(instrument, value, labels));
            _listener.Start();
        }

        public ConcurrentDictionary<string, double> Read()
        {
            _listener.RecordObservableInstruments();
            return _values;
        }

        public void Dispose() => _listener.Dispose();

        private void Keep(Instrument instrument, double value, ReadOnlySpan<KeyValuePair<string, object?>> labels) =>
            _values[instrument.Name["memory_introspect.".Length..] + string.Concat(labels.ToArray().Select(label => $" {label.Value}"))] = value;
    }
}
