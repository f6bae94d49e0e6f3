using Memory.Introspect;
using Memory.Introspect.AspNetCore;
using Memory.Introspect.Testing;

Console.WriteLine($"runtime: {Environment.Version.Major}");

Marker.Kept.AddRange(Enumerable.Range(0, 1234).Select(_ => new Marker()));
foreach (var mode in new[] { HeapCaptureMode.Walk, Enum.Parse<HeapCaptureMode>(args[0]) })
{
    var introspector = MemoryIntrospector.Create(new() { HeapCapture = mode });
    using var result = await introspector.CollectMemoryGraphAsync(Environment.ProcessId);
    if (!result.Success)
    {
        throw result.Exception;
    }

    result.SaveToDisk("own.gcdump");
    using var saved = MemoryGraph.Load("own.gcdump");
    Console.WriteLine($"{result.HeapCapture}: {saved.Types.Single(type => type.DisplayName == "Marker").Count} markers");
}

if (args[0] == "Snapshot")
{
    var introspector = MemoryIntrospector.Create();
    using var tracking = await introspector.TrackAllocationsAsync(Environment.ProcessId);
    int line = Blobs.Leak();
    using var result = await introspector.CollectMemoryGraphAsync(Environment.ProcessId);
    var site = result.Graph.FindLeakSuspects()[0].AllocationSites[0];
    Console.WriteLine(site.Line == line ? $"site: in {Path.GetFileName(site.File)}" : site);
}

try
{
    await LeakAssert.CollectedAsync(watch => Marker.Kept.Add(watch.Add(new Marker())));
}
catch (MemoryLeakException leak) when (leak.Message.Contains("Marker"))
{
    Console.WriteLine("leak check: names Marker");
}

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
await using var app = builder.Build();
app.MapMemoryIntrospect("/diag").AllowAnonymous();
await app.StartAsync();
using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new(app.Urls.Single()) };
client.DefaultRequestHeaders.Add("X-Memory-Introspect", "1");
using var response = await client.PostAsync("/diag/heap?format=json", null);
var body = await response.Content.ReadAsStringAsync();
Console.WriteLine(body.Contains("Marker") ? "endpoint: names Marker" : body);

internal sealed class Marker
{
    internal static readonly List<Marker> Kept = [];
}

internal static class Blobs
{
    private static readonly List<byte[]> Kept = [];

    internal static int Leak()
    {
        int line = 0;
        for (int blob = 0; blob < 200; blob++)
        {
            line = Keep(new byte[50_000]);
        }

        return line;
    }

    private static int Keep(byte[] blob, [System.Runtime.CompilerServices.CallerLineNumber] int line = 0)
    {
        Kept.Add(blob);
        return line;
    }
}
