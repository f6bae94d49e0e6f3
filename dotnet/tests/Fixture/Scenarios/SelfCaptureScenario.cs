using System.Diagnostics;
using System.Text.Json;
using Memory.Introspect;

namespace Fixture;

/// <summary>Captures its own heap once, prints what that cost as a line of JSON, and exits.</summary>
[Scenario("self-capture")]
internal static class SelfCaptureScenario
{
    public static void Run(Arguments arguments)
    {
        Order[][] orders = OrderBook.Build(arguments.Number("--objects", 0));
        string? path = arguments.Text("--save");

        // The collector's own tables reach their full size here, and are not charged to the capture.
        GC.Collect();
        GC.Collect();

        // Nor is the code that measures, which loads on its first use.
        _ = Resident.ResetPeak();
        _ = Resident.Bytes();
        long before = Resident.ResetPeak();
        long allocated = GC.GetTotalAllocatedBytes(precise: true);
        var clock = Stopwatch.StartNew();

        (int objects, double pauseMs) = CaptureAndDispose(path);

        double seconds = clock.Elapsed.TotalSeconds;
        long managedBytes = GC.GetTotalAllocatedBytes(precise: true) - allocated;
        (long after, long peak) = Resident.Bytes();
        GC.KeepAlive(orders);
        Console.WriteLine(JsonSerializer.Serialize(new
        {
            objects,
            seconds,
            pauseMs,
            managedBytes,
            peakGrowthBytes = peak - before,
            growthAfterDisposeBytes = after - before,
        }));
    }

    private static (int Objects, double PauseMs) CaptureAndDispose(string? path)
    {
        var introspector = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue });
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).GetAwaiter().GetResult();
        if (!result.Success)
        {
            throw result.Exception;
        }

        if (path is not null)
        {
            result.SaveToDisk(path);
        }

        return (result.Graph.NodeIndexLimit, result.Pause.TotalMilliseconds);
    }
}
