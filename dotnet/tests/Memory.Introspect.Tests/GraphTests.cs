using System.Runtime.InteropServices;

namespace Memory.Introspect.Tests;

internal static class GraphTests
{
    [Test]
    public static void Nodes_add_up_to_the_totals_on_several_threads_at_once()
    {
        // More nodes than the page cache holds, so that the threads evict each other's pages.
        KnownHeap.Build(links: 100_000);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        Parallel.For(0, 4, _ =>
        {
            Assert.Equal(graph.TotalSize, graph.Nodes.Sum(node => node.Size));
            Assert.Equal(graph.ReferenceCount, graph.Nodes.Sum(node => (long)node.References.Count));
            Assert.Equal(graph.NodeIndexLimit, graph.Nodes.Select(node => node.Address).Distinct().Count());
            Assert.True(graph.Nodes.GroupBy(node => node.Type).All(nodes => nodes.Count() == nodes.Key.Count));
        });
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = graph.Nodes[-1]);
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = graph.Nodes[graph.NodeIndexLimit]);
    }

    [Test(AllRuntimes = true)]
    public static void Roots_lead_to_the_objects_that_they_hold()
    {
        KnownHeap.Build();
        var pin = GCHandle.Alloc(new byte[4321], GCHandleType.Pinned);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        AssertChain(graph);

        // An array's data starts two words after its address.
        ulong address = (ulong)pin.AddrOfPinnedObject() - (2 * (ulong)IntPtr.Size);
        HeapNode pinned = graph.Roots.Single(root => root.Kind == HeapRootKind.PinnedHandle && root.Node.Address == address).Node;
        Assert.Equal("byte[]", pinned.Type.DisplayName);
        Assert.True(pinned.Size is > 4321 and < 4400, pinned.Size);
        Assert.Equal((ulong)typeof(Link).TypeHandle.Value, graph.TypeOf<Link>().TypeId);
        Assert.Contains("Memory.Introspect.Tests", graph.TypeOf<Link>().Module);
    }

    [Test]
    public static void A_saved_graph_loads_with_the_same_objects_and_roots()
    {
        KnownHeap.Build();
        using var folder = new TempFolder();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        const string Name = "größe \"100%\" 日本.gcdump";
        string name = OperatingSystem.IsWindows() ? Name.Replace('"', '\'') : Name;
        Environment.CurrentDirectory = folder.Root;
        graph.SaveToDisk(name);
        Environment.CurrentDirectory = AppContext.BaseDirectory;

        using var loaded = MemoryGraph.Load(folder[name]);
        Assert.Equal((graph.NodeIndexLimit, graph.TotalSize, graph.ReferenceCount), (loaded.NodeIndexLimit, loaded.TotalSize, loaded.ReferenceCount));
        KnownHeap.AssertExact(loaded);
        AssertChain(loaded);
    }

    [Test]
    public static void Files_that_cannot_be_read_or_written_are_typed_failures()
    {
        using var folder = new TempFolder();
        File.WriteAllText(folder["notes.gcdump"], "These are not the bytes of a heap.");
        using MemoryGraphResult result = Self.Capture();
        AssertFails(MemoryIntrospectionErrorKind.InvalidFile, folder["notes.gcdump"], path => MemoryGraph.Load(path));
        AssertFails(MemoryIntrospectionErrorKind.Io, folder["absent.gcdump"], path => MemoryGraph.Load(path));
        AssertFails(MemoryIntrospectionErrorKind.Io, folder[Path.Combine("absent", "a.gcdump")], result.SaveToDisk);
        Assert.Throws<ArgumentNullException>(() => result.SaveToDisk(null!));
        Assert.Throws<ArgumentException>(() => result.SaveToDisk(""));

        result.SaveToDisk(folder["good.gcdump"]);
        Assert.Throws<OperationCanceledException>(() => MemoryGraph.Load(folder["good.gcdump"], cancellationToken: new(canceled: true)));

        static void AssertFails(MemoryIntrospectionErrorKind kind, string path, Action<string> action)
        {
            var error = Assert.Throws<MemoryIntrospectionException>(() => action(path));
            Assert.Equal(kind, error.Kind);
            Assert.Contains(path, error.Message);
        }
    }

    [Test]
    public static void Use_after_dispose_throws_even_for_what_was_read_before()
    {
        using var folder = new TempFolder();
        MemoryGraphResult result = Self.Capture();
        MemoryGraph graph = Assert.Succeeded(result);
        HeapNode node = graph.Nodes[0];
        Assert.True(node.Size > 0 && node.Type.Count > 0);
        result.Dispose();
        result.Dispose();

        Assert.Throws<ObjectDisposedException>(graph.AllowReading);
        Assert.Throws<ObjectDisposedException>(() => _ = node.Size);
        Assert.Throws<ObjectDisposedException>(() => _ = graph.Nodes);
        Assert.Throws<ObjectDisposedException>(() => _ = graph.Types);
        Assert.Throws<ObjectDisposedException>(() => _ = graph.Roots);
        Assert.Throws<ObjectDisposedException>(() => result.SaveToDisk(folder["late.gcdump"]));
        Assert.True(result.Success && graph.TotalSize > 0);
    }

    private static void AssertChain(MemoryGraph graph)
    {
        HeapNode link = graph.Roots.Single(root => root is { Kind: HeapRootKind.Static, Name: "_chain" }).Node;
        HeapType type = graph.TypeOf<Link>();
        int length = 1;
        for (; link.References.Count > 0 && length <= KnownHeap.Links; length++)
        {
            link = link.References.Single();
            Assert.Equal(type, link.Type);
        }

        Assert.Equal(KnownHeap.Links, length);
    }
}
