using Memory.Introspect;

namespace Fixture;

/// <summary>
/// Captures itself without a break, as <c>--capture walk|snapshot|profile</c> says, and prints a line before the first
/// capture and after each. A line on standard input makes it exit with 7, and the end of the input return from Main.
/// </summary>
[Scenario("exiting")]
internal static class ExitingScenario
{
    public static void Run(Arguments arguments)
    {
        Order[][] orders = OrderBook.Build(50_000);
        string? capture = arguments.Text("--capture");
        var introspector = MemoryIntrospector.Create(new() { HeapCapture = capture == "snapshot" ? HeapCaptureMode.Snapshot : HeapCaptureMode.Walk });
        Console.WriteLine("ready");
        Background.Repeat("capturing", () =>
        {
            CaptureResult result = capture == "profile"
                ? introspector.CollectSamplingProfileAsync(Environment.ProcessId, TimeSpan.FromMilliseconds(50)).Result
                : introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
            Console.WriteLine(result.Success ? "captured" : result.Exception.Message);
        });

        if (Console.ReadLine() is not null)
        {
            Environment.Exit(7);
        }

        GC.KeepAlive(orders);
    }
}
