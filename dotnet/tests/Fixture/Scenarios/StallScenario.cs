using System.Diagnostics;
using System.Text.Json;
using Memory.Introspect;

namespace Fixture;

/// <summary>Answers each line, a <see cref="HeapCaptureMode"/>, by capturing its own heap beside a heartbeat thread. <c>stall</c> gives that thread's longest gap since it was last asked.</summary>
[Scenario("stall")]
internal static class StallScenario
{
    private static long _longestGap;

    public static void Run(Arguments arguments)
    {
        Order[][] orders = OrderBook.Build(arguments.Number("--objects", 0));
        GC.Collect();
        long last = Stopwatch.GetTimestamp();
        Background.Repeat("heartbeat", () =>
        {
            Thread.Sleep(1);
            long now = Stopwatch.GetTimestamp();
            Volatile.Write(ref _longestGap, Math.Max(Volatile.Read(ref _longestGap), now - last));
            last = now;
        });
        Console.WriteLine("ready");
        while (Console.ReadLine() is { } mode)
        {
            Console.WriteLine(mode == "stall" ? JsonSerializer.Serialize(Interlocked.Exchange(ref _longestGap, 0) * 1000.0 / Stopwatch.Frequency) : Capture(Enum.Parse<HeapCaptureMode>(mode)));
        }

        GC.KeepAlive(orders);
    }

    private static string Capture(HeapCaptureMode mode)
    {
        var introspector = MemoryIntrospector.Create(new() { HeapCapture = mode, MaxNodeCount = int.MaxValue });
        Volatile.Write(ref _longestGap, 0);
        var clock = Stopwatch.StartNew();
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
        double seconds = clock.Elapsed.TotalSeconds;
        return JsonSerializer.Serialize(new
        {
            objects = result.Success ? result.Graph.NodeIndexLimit : throw result.Exception,
            seconds,
            stallMs = Volatile.Read(ref _longestGap) * 1000.0 / Stopwatch.Frequency,
            pauseMs = result.Pause.TotalMilliseconds,
        });
    }
}
