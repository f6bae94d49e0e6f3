using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;
using System.Globalization;
using Tag = System.Collections.Generic.KeyValuePair<string, object?>;

namespace Fixture;

/// <summary>Publishes known values from the EventSource <c>Fixture-Counters</c> and the meter <c>Fixture.Meter</c>.</summary>
[Scenario("counters")]
internal static class CountersScenario
{
    public static void Run(Arguments arguments)
    {
        // A decimal comma, which some runtimes let into their events.
        var culture = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        (culture.NumberFormat.NumberDecimalSeparator, culture.NumberFormat.NumberGroupSeparator) = (",", ".");
        CultureInfo.DefaultThreadCurrentCulture = culture;

        using var source = new EventSource("Fixture-Counters");
        long polls = 0;
        using var depth = new PollingCounter("depth", source, () => 42.5) { DisplayName = "Queue Depth", DisplayUnits = "items" };
        using var jobs = new IncrementingPollingCounter("jobs", source, () => polls += 3) { DisplayName = "Jobs" };
        using var odd = new PollingCounter("odd", source, () => -1) { DisplayName = "=SUM(1,\"2\")\u001b[2J\n" };

        using var meter = new Meter("Fixture.Meter");
        long observed = 0;
        meter.CreateObservableGauge("temperature", () => new Measurement<double>(-7.25, new Tag("room", "cellar")), "C");
        meter.CreateObservableCounter("observed", () => observed += 5);
        Action<long>? addSeats = CreateUpDownCounter(meter, "seats", [new("hall", "main")]);
        Counter<long> orders = meter.CreateCounter<long>("orders");
        Histogram<double> latency = meter.CreateHistogram<double>("latency", "ms");
        if (arguments.Has("--namesakes"))
        {
            Tag[][] floors = [[new("floor", "first")], [new("floor", "second")]];
            Action<long>[] adders = [.. floors.Select(tags => CreateUpDownCounter(new Meter("Fixture.Twin"), "desks", tags)!)];
            Background.Start("namesakes", () =>
            {
                while (true)
                {
                    adders[1](1);
                    Thread.Sleep(200);
                }
            });
        }

        if (arguments.Has("--long-tags"))
        {
            Tag[] tags = [new("text", new string('x', 20_000))];
            Action<long>[] adders = [.. Enumerable.Range(0, 500).Select(i => CreateUpDownCounter(meter, $"long{i}", tags)!)];
            Background.Start("long tags", () =>
            {
                while (true)
                {
                    Array.ForEach(adders, add => add(1));
                    Thread.Sleep(200);
                }
            });
        }

        // An instrument drops what it is given while nobody listens.
        Background.Start("measure", () =>
        {
            while (!orders.Enabled || !latency.Enabled)
            {
                Thread.Sleep(10);
            }

            orders.Add(11, new Tag("shop", "north"));
            latency.Record(0.5, new Tag("route", "home"));
            latency.Record(8, new Tag("route", "cart"));
            addSeats?.Invoke(10);
            addSeats?.Invoke(-4);
        });
        new Commands().Serve();
    }

    /// <summary>Null on .NET 6, which this app is built for and which lacks the type.</summary>
    private static Action<long>? CreateUpDownCounter(Meter meter, string name, Tag[] tags)
    {
        object? counter = typeof(Meter).GetMethods()
            .FirstOrDefault(method => method.Name == "CreateUpDownCounter" && method.GetParameters().Length == 4)?
            .MakeGenericMethod(typeof(long))
            .Invoke(meter, [name, null, null, tags]);
        return counter?.GetType().GetMethod("Add", [typeof(long)])!.CreateDelegate<Action<long>>(counter);
    }
}
