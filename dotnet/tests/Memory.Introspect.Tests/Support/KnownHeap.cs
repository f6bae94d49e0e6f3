namespace Memory.Introspect.Tests;

/// <summary>Objects in known numbers and shapes, in the test's own process.</summary>
internal static class KnownHeap
{
    public const int Markers = 1_234;
    public const int Links = 5_000;

    private static Marker[]? _markers;
    private static Link? _chain;

    public static void Build(int links = Links)
    {
        _markers = Enumerable.Range(0, Markers).Select(_ => new Marker()).ToArray();
        _chain = null;
        for (int i = 0; i < links; i++)
        {
            _chain = new Link(_chain);
        }
    }

    public static void AssertExact(MemoryGraph graph, int links = Links)
    {
        Assert.Equal(_markers!.Length, graph.TypeOf<Marker>().Count);
        Assert.Equal(links, graph.TypeOf<Link>().Count);
        Assert.Equal(3L * IntPtr.Size * links, graph.TypeOf<Link>().TotalSize);
    }

    public static HeapType TypeOf<T>(this MemoryGraph graph) => graph.TypeNamed(typeof(T).FullName!);

    public static HeapType TypeNamed(this MemoryGraph graph, string name)
    {
        HeapType[] found = graph.Types.Where(type => type.Name == name).ToArray();
        Assert.True(found.Length == 1, $"{found.Length} types are named {name}. Warnings: {string.Join(' ', graph.Warnings)}");
        return found[0];
    }
}

internal sealed class Marker;

internal sealed class Link(Link? next)
{
    public Link? Next { get; } = next;
}
