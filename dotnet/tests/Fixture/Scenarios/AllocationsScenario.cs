using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using Memory.Introspect;

namespace Fixture;

/// <summary>Each command that leaks answers with the line that allocates what it keeps. With <c>--churn</c>, other threads allocate, collect and unload meanwhile. With <c>--trickle</c>, it leaks by itself.</summary>
[Scenario("allocations")]
internal static class AllocationsScenario
{
    private const int ReceiptBytes = 4000;

    private static readonly List<Receipt> Leaked = [];
    private static readonly List<byte[]> Blobs = [];
    private static readonly Random Random = new(1);
    private static object? _garbage;

    public static void Run(Arguments arguments)
    {
        if (arguments.Has("--churn"))
        {
            Background.Repeat("churn", Churn);
        }

        if (arguments.Has("--trickle"))
        {
            Background.Repeat("trickle", Trickle);
        }

        new Commands()
            .On("leak", _ => LeakOneInAHundred())
            .On("async", _ => LeakAsync().Result)
            .On("lambda", _ => LeakFromLambda())
            .On("plugin", _ => LeakFromUnloadedCode())
            .On("hoard", count => Hoard(int.Parse(count, null)))
            .On("collect", _ => CollectInEveryWay())
            .On("clear", _ => Clear())
            .On("own", mode => LinesOfOwnLeak(Enum.Parse<HeapCaptureMode>(mode)))
            .Serve();
    }

    private static int LeakOneInAHundred()
    {
        for (int round = 0; round < 60_000; round++)
        {
            _garbage = new Receipt();

            // Of no regular size, which the samples of .NET 8 and 9 would lock onto.
            _garbage = new byte[Random.Next(1000)];
            var guilty = new Receipt();
            _garbage = guilty;
            if (round % 100 == 0)
            {
                Leaked.Add(guilty);
            }
        }

        return Leaked[^1].Line;
    }

    private static async Task<int> LeakAsync()
    {
        await Task.Yield();
        for (int round = 0; round < 2000; round++)
        {
            Leaked.Add(new Receipt());
        }

        return Leaked[^1].Line;
    }

    private static int LeakFromLambda()
    {
        Leaked.AddRange(Enumerable.Range(0, 2000).Select([MethodImpl(MethodImplOptions.NoInlining)] (_) => new Receipt()));
        return Leaked[^1].Line;
    }

    private static bool LeakFromUnloadedCode()
    {
        WeakReference plugin = RunPlugin(blobs: 2000, Blobs.Add);
        for (int round = 0; round < 100 && plugin.IsAlive; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }

        // Its code goes a collection after its type.
        CollectInEveryWay();
        return !plugin.IsAlive;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference RunPlugin(int blobs, Action<byte[]> keep)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder builder = assembly.DefineDynamicModule("Plugin").DefineType("Plugin.Reports", TypeAttributes.Public);
        ILGenerator code = builder.DefineMethod("Render", MethodAttributes.Public | MethodAttributes.Static, typeof(byte[]), null).GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, ReceiptBytes);
        code.Emit(OpCodes.Newarr, typeof(byte));
        code.Emit(OpCodes.Ret);
        Type type = builder.CreateType()!;
        var render = type.GetMethod("Render")!.CreateDelegate<Func<byte[]>>();
        for (int blob = 0; blob < blobs; blob++)
        {
            keep(render());
        }

        return new WeakReference(type);
    }

    /// <summary>Their pages are never written, so gigabytes of them cost little.</summary>
    private static long Hoard(int count)
    {
        for (int blob = 0; blob < count; blob++)
        {
            Blobs.Add(GC.AllocateUninitializedArray<byte>(100_000));
        }

        return Blobs.Sum(it => (long)it.Length);
    }

    private static int CollectInEveryWay()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        GC.WaitForPendingFinalizers();
        GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.WaitForPendingFinalizers();
        return GC.CollectionCount(2);
    }

    private static int Clear()
    {
        Leaked.Clear();
        Blobs.Clear();
        return CollectInEveryWay();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Trickle()
    {
        Blobs.Add(new byte[50_000]);
        Thread.Sleep(10);
    }

    private static void Churn()
    {
        // In bursts, since an unload spoils the snapshot that it meets.
        if (Environment.TickCount64 % 7000 < 1000)
        {
            _ = RunPlugin(blobs: 200, blob => _garbage = blob);
        }

        _garbage = new[] { new byte[200_000], GC.AllocateArray<byte>(50_000, pinned: true) };
        GC.Collect(Random.Shared.Next(10) == 0 ? 2 : 0, GCCollectionMode.Forced, blocking: false);
        Thread.Sleep(20);
    }

    /// <summary>The line that leaked, and those of the sites that its suspect has here.</summary>
    private static string LinesOfOwnLeak(HeapCaptureMode mode)
    {
        var introspector = MemoryIntrospector.Create(new() { HeapCapture = mode });
        using AllocationTracking tracking = introspector.TrackAllocationsAsync(Environment.ProcessId).Result;
        int line = LeakOneInAHundred();
        CollectInEveryWay();
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result;
        LeakSuspect suspect = (result.Success ? result.Graph : throw result.Exception).FindLeakSuspects()[0];
        var sites = suspect.AllocationSites.Where(it => it.Stack[0].Method == it.Method);
        return $"{tracking.IsSupported} {line}: {string.Join(' ', sites.Select(it => it.Line))}";
    }

    private sealed class Receipt([CallerLineNumber] int line = 0)
    {
        public Text Body { get; }

        public int Line { get; } = line;
    }

    [System.Runtime.InteropServices.StructLayout(System.Runtime.InteropServices.LayoutKind.Sequential, Size = ReceiptBytes)]
    private readonly struct Text;
}
