// Runs as `OBJECTS [SEED [KIND]]`: Kestrel on loopback, over a heap of that size. It prints `ready` and its address.
// Then it answers each line: a HeapCaptureMode by capturing its own heap, `mixed N` with the outcomes of
// that many captures of all kinds, `gauges` with what it holds, and `leak` with the line that has leaked.
// `track` has its allocations tracked, and `sample SAMPLER` its CPU profiled, until `stop`. `guard` times a growth check.
using System.Globalization;
using System.Text.Json;
using Fixture;
using Memory.Introspect;
using WebFixture;

Order[][] orders = OrderBook.Build(Number(args[0]));
GC.Collect();

WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
WebApplication app = builder.Build();
app.MapGet("/orders/{id:int}", (int id) => orders[0].Skip(id % 100).Take(10));
app.Start();

Console.WriteLine("ready");
Console.WriteLine(new Uri(app.Urls.Single()).Authority);
var mixed = new MixedCaptures(Number(args.ElementAtOrDefault(1) ?? "0"), args.ElementAtOrDefault(2), orders.Sum(page => page.Length));
var json = new JsonSerializerOptions(JsonSerializerDefaults.Web);
IDisposable? running = null;
while (Console.ReadLine() is { } line)
{
    Console.WriteLine(line.Split(' ') switch
    {
        ["mixed", string count] => JsonSerializer.Serialize(mixed.Make(Number(count)), json),
        ["leak"] => $"{Audit.Leak()}",
        ["guard"] => $"{Guard.Time(app.Urls.Single())}",
        ["track"] => Track(),
        ["sample", string sampler] => $"{running = new OwnProfile(sampler)}",
        ["stop"] => Stop(),
        ["gauges"] => JsonSerializer.Serialize(Gauges.Read(), json),
        _ => $"{CountObjects(Enum.Parse<HeapCaptureMode>(line))}",
    });
}

string Track()
{
    AllocationTracking tracking = MemoryIntrospector.Create().TrackAllocationsAsync(Environment.ProcessId).Result;
    running = tracking;
    return tracking.IsSupported ? "on" : throw new InvalidOperationException("Tracking did not begin.");
}

string Stop()
{
    running?.Dispose();
    return "off";
}

static int Number(string text) => int.Parse(text, CultureInfo.InvariantCulture);

static int CountObjects(HeapCaptureMode mode)
{
    var introspector = MemoryIntrospector.Create(new() { HeapCapture = mode, MaxNodeCount = int.MaxValue });
    using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
    return result.Success ? result.Graph.NodeIndexLimit : throw result.Exception;
}
