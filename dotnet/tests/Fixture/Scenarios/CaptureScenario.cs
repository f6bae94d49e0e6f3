using Memory.Introspect;

namespace Fixture;

/// <summary>Captures the heap of process <c>--pid</c> before it reports ready.</summary>
[Scenario("capture")]
internal static class CaptureScenario
{
    public static void Run(Arguments arguments)
    {
        using MemoryGraphResult result = MemoryIntrospector.Create().CollectMemoryGraphAsync(arguments.Number("--pid", 0)).GetAwaiter().GetResult();
        if (!result.Success)
        {
            throw result.Exception;
        }

        new Commands().Serve();
    }
}
