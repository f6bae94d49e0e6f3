using System.Diagnostics;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Text.Json;
using Fixture.Rooted;
using Memory.Introspect;

namespace Fixture;

/// <summary>A quiet process with every kind of root, or with very many handles or types.</summary>
[Scenario("roots")]
internal static class RootsScenario
{
    private const int SetDumpable = 4;

    public static void Run(Arguments arguments)
    {
        Roots.MakeAll(arguments.Number("--each-handle", 8000), arguments.Has("--plugin"));
        Roots.MakeTypes(arguments.Number("--types", 0));
        for (int left = arguments.Number("--handles", 0); left > 0; left--)
        {
            _ = GCHandle.Alloc(new object(), arguments.Has("--weak") ? GCHandleType.Weak : GCHandleType.Normal);
        }

        if (arguments.Has("--filter"))
        {
            Roots.ParkInAFilter();
        }

        if (arguments.Has("--crash"))
        {
            Roots.Crash();
        }

        if (arguments.Has("--not-dumpable") && Prctl(SetDumpable, 0) != 0)
        {
            throw new InvalidOperationException("prctl failed");
        }

        new Commands().On("snapshot", Snapshot).On("garbage", _ =>
        {
            Roots.MakeGarbage(500);
            return "made";
        }).Serve();
    }

    /// <summary>Answers with a line of JSON.</summary>
    private static string Snapshot(string budgetMb)
    {
        var introspector = MemoryIntrospector.Create(new()
        {
            HeapCapture = HeapCaptureMode.Snapshot,
            MemoryBudgetInMB = budgetMb.Length == 0 ? null : int.Parse(budgetMb, CultureInfo.InvariantCulture),
        });
        long before = Resident.ResetPeak();
        var clock = Stopwatch.StartNew();
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
        (double seconds, (long after, long peak)) = (clock.Elapsed.TotalSeconds, Resident.Bytes());
        return JsonSerializer.Serialize(new
        {
            error = result.Success ? null : $"{result.Exception.Kind}: {result.Exception.Message}",
            warnings = result.Warnings.Select(warning => new { kind = warning.Kind, message = warning.Message }),
            objects = result.Graph?.NodeIndexLimit,
            typeCount = result.Graph?.Types.Count(type => type.Name.StartsWith("Emitted.Type", StringComparison.Ordinal)),
            types = result.Graph?.Types.Where(type => type.Name.StartsWith("Fixture.Rooted.", StringComparison.Ordinal)).Select(type => new { name = type.Name, count = type.Count }),
            seconds,
            pauseMs = result.Pause.TotalMilliseconds,
            graphBytes = after - before,
            peakGrowthBytes = peak - before,
        });
    }

    [DllImport("libc", EntryPoint = "prctl")]
    private static extern int Prctl(int option, nint value);
}
