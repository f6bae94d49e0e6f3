using System.Diagnostics.Metrics;

namespace Memory.Introspect.Tests;

internal static class CounterTests
{
    [Test]
    public static void A_process_streams_its_own_meter_until_it_cancels()
    {
        // Longer than the buffer that lines are first read into.
        string tag = new('x', 20_000);
        using var meter = new Meter("Own.Meter");
        meter.CreateObservableGauge("level", () => new Measurement<double>(2.5, new KeyValuePair<string, object?>("key", tag)), "m");
        using var stop = new CancellationTokenSource();
        CounterValue? seen = null;
        CountersResult result = MemoryIntrospector.Create().MonitorCountersAsync(
            Environment.ProcessId,
            value =>
            {
                seen = value;
                stop.Cancel();
            },
            new() { Counters = "Own.Meter" },
            stop.Token).Result;

        Assert.True(result.Cancelled, result.Exception);
        Assert.Equal(("Own.Meter", "level", "level (m)", $"key={tag}", 2.5, false), (seen!.Provider, seen.Id, seen.DisplayName, seen.Tags, seen.Value, seen.IsRate));
        Assert.True((DateTimeOffset.UtcNow - seen.Timestamp).Duration() < TimeSpan.FromMinutes(10), seen.Timestamp);
    }

    [Test]
    public static void Counters_are_collected_for_a_duration_and_a_silent_provider_is_named()
    {
        using var fixture = new FixtureProcess("counters");
        var options = new CounterOptions { Counters = "Fixture-Counters[depth],Missing" };
        CountersResult result = MemoryIntrospector.Create().CollectCountersAsync(fixture.Id, TimeSpan.FromSeconds(4), options).Result;
        Assert.True(result.Success, result.Exception);
        Assert.Equal(("depth", 42.5), result.Values.Select(value => (value.Id, value.Value)).Distinct().Single());
        Assert.Contains("Missing", result.Warnings.Single().Message);
    }

    [Test]
    public static void Misuse_throws_and_a_handler_that_throws_faults_the_task()
    {
        var introspector = MemoryIntrospector.Create();
        Assert.Throws<ArgumentOutOfRangeException>(() => introspector.CollectCountersAsync(Environment.ProcessId, TimeSpan.Zero));
        Assert.Throws<FormatException>(() => introspector.MonitorCountersAsync(Environment.ProcessId, _ => throw new FormatException()).GetAwaiter().GetResult());
    }
}
