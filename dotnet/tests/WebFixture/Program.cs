// Runs as `OBJECTS`: Kestrel on loopback, over a heap of that size. It prints `ready` and its address.
// Then it answers each line, a HeapCaptureMode, by capturing its own heap.
using System.Globalization;
using Fixture;
using Memory.Introspect;

Order[][] orders = OrderBook.Build(int.Parse(args[0], CultureInfo.InvariantCulture));
GC.Collect();

WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
WebApplication app = builder.Build();
app.MapGet("/orders/{id:int}", (int id) => orders[0].Skip(id % 100).Take(10));
app.Start();

Console.WriteLine("ready");
Console.WriteLine(new Uri(app.Urls.Single()).Authority);
while (Console.ReadLine() is { } mode)
{
    var introspector = MemoryIntrospector.Create(new() { HeapCapture = Enum.Parse<HeapCaptureMode>(mode), MaxNodeCount = int.MaxValue });
    using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
    Console.WriteLine(result.Success ? result.Graph.NodeIndexLimit : throw result.Exception);
}
