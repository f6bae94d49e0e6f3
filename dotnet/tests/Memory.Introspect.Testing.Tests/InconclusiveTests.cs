using System.Diagnostics.Tracing;

namespace Memory.Introspect.Testing.Tests;

internal static class InconclusiveTests
{
    private static readonly List<object> Kept = [];

    [Test(Environment = "DOTNET_EnableDiagnostics=0")]
    public static async Task Without_diagnostics_only_a_check_that_needs_no_heap_has_a_verdict()
    {
        await LeakAssert.CollectedAsync(watch => watch.Add(new object()));
        AssertAllInconclusive("DOTNET_EnableDiagnostics=0");
    }

    [Test(Environment = "DOTNET_EnableDiagnostics_Profiler=0")]
    public static async Task Types_without_names_are_inconclusive()
    {
        // While a listener holds the keyword, the runtime names each type once only.
        using var listener = new TypeListener();
        using MemoryGraphResult first = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId);
        AssertAllInconclusive("have no name");
    }

    [Test]
    public static void A_survivor_that_the_heap_does_not_list_is_inconclusive() => Assert.Contains(
        "shows no holder", Verdict.Throws<InconclusiveLeakCheckException>(() => LeakAssert.CollectedAsync(watch => watch.Add("a literal"))).Message);

    private static void AssertAllInconclusive(string reason)
    {
        Func<Task>[] checks =
        [
            () => LeakAssert.CollectedAsync(watch => Kept.Add(watch.Add(new object()))),
            () => LeakAssert.NoGrowthAsync(() => { }),
            () => LeakAssert.AtMostInstancesAsync<Uri>(1000),
            () => LeakAssert.AtMostRetainedBytesAsync<Uri>(1 << 20),
        ];
        Array.ForEach(checks, check => Assert.Contains(reason, Verdict.Throws<InconclusiveLeakCheckException>(check).Message));
    }

    private sealed class TypeListener : EventListener
    {
        private const EventKeywords TypeKeyword = (EventKeywords)0x80000;

        protected override void OnEventSourceCreated(EventSource eventSource)
        {
            if (eventSource.Name == "Microsoft-Windows-DotNETRuntime")
            {
                EnableEvents(eventSource, EventLevel.Verbose, TypeKeyword);
            }
        }
    }
}
