using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Memory.Introspect.Testing.Tests;

internal static class CheckpointTests
{
    private static readonly List<object> Kept = [];
    private static readonly List<object> Old = [];

    [Test(AllRuntimes = true)]
    public static Task Selections_count_and_weigh_known_objects() => CountKnownObjects();

    [Test(Environment = "DOTNET_EnableDiagnostics_Profiler=0")]
    public static Task Selections_count_and_weigh_known_objects_in_a_walk() => CountKnownObjects();

    [Test(AllRuntimes = true)]
    public static async Task A_failure_gives_the_new_objects_holder_from_the_tests_variable_and_is_saved_under_the_tests_name()
    {
        using var folder = new TempFolder();
        Old.AddRange(Enumerable.Range(0, 50).Select(_ => new Shapes.Circle([])));
        using HeapCheckpoint before = await HeapCheckpoint.TakeAsync();
        List<Shapes.Circle> drawn = [new(new byte[5000]), new(new byte[5000])];
        using HeapCheckpoint after = await HeapCheckpoint.TakeAsync(new() { Directory = folder.Root });
        MemoryLeakException leak = Assert.Throws<MemoryLeakException>(() => after.AssignableTo<Shapes.IShape>().Since(before).AssertAtMost(count: 1, retainedBytes: 100));
        GC.KeepAlive(drawn);
        Assert.Contains("have gained 2 instances, over the limit of 1.", leak.Message);
        Assert.Contains("Most of it is 10,048 B in 2 x byte[]", leak.Message);
        Assert.Contains("2 more held by the test's variable -> List<", leak.Message);
        Verdict.Lacks("Old", leak.Message);
        Assert.Contains("leak-CheckpointTests.A_failure_gives_the_new_objects_holder", leak.HeapPath!);
    }

    [Test(AllRuntimes = true)]
    public static void A_checkpoint_lets_a_plug_in_unload_and_still_counts_it()
    {
        WeakReference context = Load();
        using var before = HeapCheckpoint.Take();
        Kept.Clear();
        Assert.Eventually(() =>
        {
            GC.Collect();
            return context.IsAlive ? "the plug-in is still loaded" : null;
        });
        using var after = HeapCheckpoint.Take();
        Assert.Equal(-1, after.AssignableTo<FormatException>().Since(before).Count);
        Assert.Equal(-1, after.InNamespace(typeof(Shapes.BadShapeException).Namespace!).Since(before).Count);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static WeakReference Load()
        {
            var context = new AssemblyLoadContext("plug-in", isCollectible: true);
            Assembly copy = context.LoadFromAssemblyPath(typeof(CheckpointTests).Assembly.Location);
            Kept.Add(Activator.CreateInstance(copy.GetType(typeof(Shapes.BadShapeException).FullName!)!)!);
            context.Unload();
            return new(context, trackResurrection: true);
        }
    }

    [Test]
    public static void Selections_and_limits_that_could_never_fail_are_refused()
    {
        using HeapCheckpoint before = HeapCheckpoint.Take(), after = HeapCheckpoint.Take();
        Action[] misuses =
        [
            () => after.OfType<Shapes.IShape>(),
            () => after.InNamespace("Shop.*"),
            () => after.InNamespace(""),
            () => after.OfType<string>().AssertAtMost(),
            () => before.OfType<string>().Since(after),
            () => after.OfType<string>().Since(after),
        ];
        Array.ForEach(misuses, misuse => Assert.Throws<ArgumentException>(misuse));
    }

    private static async Task CountKnownObjects()
    {
        Kept.Add(new Shapes.Box<int>());
        using HeapCheckpoint before = await HeapCheckpoint.TakeAsync();
        Fill();
        using HeapCheckpoint after = await HeapCheckpoint.TakeAsync();
        static (long, long, long) Figures(HeapSelection selection) => (selection.Count, selection.Bytes, selection.RetainedBytes);

        // On 64 bits each shape has 24 bytes, and the array that the circles share has 1,024.
        Assert.Equal((2, 48, 48), Figures(after.OfType<Shapes.Circle>()));
        Assert.Equal((3, 72, 1096), Figures(after.AssignableTo<Shapes.Circle>()));
        Assert.Equal((2, 48, 48), Figures(after.OfType(typeof(Shapes.Box<>))));
        Assert.Equal(2, after.AssignableTo(typeof(Shapes.IHolder<>)).Count);
        Assert.Equal(1, after.AssignableTo<Shapes.IHolder<object>>().Count);
        Assert.Equal((5, 120, 1144), Figures(after.AssignableTo<Shapes.IShape>()));
        Assert.Equal((4, 96, 1120), Figures(after.InNamespace(typeof(Shapes.Circle).Namespace!).Since(before)));
        Assert.Equal(0, after.InNamespace(typeof(Shapes.Circle).Namespace![..^1]).Count);
        after.AssignableTo<Shapes.IShape>().AssertAtMost(count: 5, bytes: 120, retainedBytes: 1144);

        // The first checkpoint has thousands of names.
        Assert.True(after.OfType<string>().Since(before).Count < 200, after.OfType<string>().Since(before));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Fill()
    {
        byte[] shared = new byte[1000];
        Kept.AddRange([new Shapes.Circle(shared), new Shapes.Circle(shared), new Shapes.Ring(shared), new Shapes.Box<string>()]);
    }
}
