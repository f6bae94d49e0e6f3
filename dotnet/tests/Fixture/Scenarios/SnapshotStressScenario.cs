using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.Json;
using Memory.Introspect;

namespace Fixture;

/// <summary>Snapshots itself at random moments under load, checks each graph, and prints the tally as a line of JSON. With <c>--serve</c>, it only has the load.</summary>
[Scenario("snapshot-stress")]
internal static class SnapshotStressScenario
{
    private const int Links = 20_000;
    private const int LinksOnEachStack = 50;

    private static readonly object Gate = new();
    private static ListNode? _chain;
    private static long _spins;

    public static void Run(Arguments arguments)
    {
        _chain = Chain(Links);
        Action[] loads = [Allocate, Allocate, Spin, Throw, Contend, Contend, CollectInBackground, () => Unload(arguments.Number("--unload-ms", 1000))];
        using var started = new CountdownEvent(loads.Length);
        foreach (Action load in loads)
        {
            Background.Start("load", () => HoldWhile(load, started));
        }

        started.Wait();
        if (arguments.Has("--serve"))
        {
            new Commands().Serve();
            return;
        }

        var introspector = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Snapshot });
        var random = new Random(7);
        int count = arguments.Number("--count", 10), retried = 0, cancelled = 0;
        List<string> wrong = [], failed = [];
        List<double> pausesMs = [];
        List<long> nativeBytes = [];
        for (int round = 0; round < count; round++)
        {
            Thread.Sleep(random.Next(20));
            if (round % 10 == 5)
            {
                using var soon = new CancellationTokenSource(random.Next(60));
                using MemoryGraphResult cut = introspector.CollectMemoryGraphAsync(Environment.ProcessId, soon.Token).Result;
                cancelled += cut.Cancelled ? 1 : 0;
            }

            using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
            if (!result.Success)
            {
                failed.Add($"{result.Exception.Kind}: {result.Exception.Message}");
                continue;
            }

            long links = result.Graph.Types.Where(type => type.Name == "Fixture.ListNode").Sum(type => type.Count);
            if (links != Links + (loads.Length * LinksOnEachStack) || result.Graph.Types.Any(type => type.Name.StartsWith("UNKNOWN", StringComparison.Ordinal)))
            {
                wrong.Add($"round {round}: {links} links; {string.Join(' ', result.Warnings)}");
            }

            retried += result.Warnings.Count(warning => warning.Kind == "retried");
            pausesMs.Add(result.Pause.TotalMilliseconds);
            if ((round + 1) % Math.Max(count / 10, 1) == 0)
            {
                nativeBytes.Add(Environment.WorkingSet - GC.GetGCMemoryInfo().TotalCommittedBytes);
            }
        }

        pausesMs.Sort();
        Console.WriteLine(JsonSerializer.Serialize(new
        {
            sound = pausesMs.Count - wrong.Count,
            wrong,
            failed,
            retried,
            cancelled,
            medianPauseMs = pausesMs.ElementAtOrDefault(pausesMs.Count / 2),
            longestPauseMs = pausesMs.LastOrDefault(),
            nativeBytes,
            children = Children(),
        }));
    }

    private static int Children() => Directory.GetDirectories("/proc").Count(folder =>
    {
        try
        {
            return char.IsDigit(folder[^1]) && File.ReadLines($"{folder}/status").Contains($"PPid:\t{Environment.ProcessId}");
        }
        catch (IOException)
        {
            // It ended after the listing.
            return false;
        }
    });

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static ListNode? Chain(int length) => Enumerable.Range(0, length).Aggregate((ListNode?)null, (next, _) => new ListNode(next));

    // Optimized code keeps the chain in a register, which is the kind of root that is easiest to lose.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void HoldWhile(Action step, CountdownEvent started)
    {
        ListNode? held = Chain(LinksOnEachStack);
        started.Signal();
        while (_chain is not null)
        {
            step();
        }

        GC.KeepAlive(held);
    }

    private static void Allocate()
    {
        object[] recent = new object[2000];
        for (int i = 0; i < recent.Length; i++)
        {
            recent[i] = i % 500 == 0 ? new byte[100_000] : i % 2 == 0 ? new object[i % 64] : i.ToString(CultureInfo.InvariantCulture);
        }

        Thread.Sleep(1);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void Spin()
    {
        for (int i = 0; i < 1_000_000; i++)
        {
            Volatile.Write(ref _spins, i);
        }

        Thread.Sleep(1);
    }

    private static void Throw()
    {
        try
        {
            throw new InvalidOperationException("load");
        }
        catch (InvalidOperationException)
        {
            Thread.Sleep(1);
        }
    }

    private static void Contend()
    {
        lock (Gate)
        {
            Thread.Sleep(2);
        }
    }

    private static void CollectInBackground()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        Thread.Sleep(30);
    }

    private static void Unload(int everyMs)
    {
        var clock = Stopwatch.StartNew();
        UseACollectibleType(everyMs / 2);
        Thread.Sleep((int)Math.Max(everyMs - clock.ElapsedMilliseconds, 0));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void UseACollectibleType(int forMs)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder builder = assembly.DefineDynamicModule("Plugin").DefineType("Plugin.Item", TypeAttributes.Public);
        builder.DefineField("Next", typeof(object), FieldAttributes.Public);
        Type type = builder.CreateType()!;
        object?[] items = [.. Enumerable.Range(0, 100).Select(_ => Activator.CreateInstance(type))];
        Thread.Sleep(forMs);
        GC.KeepAlive(items);
    }
}
