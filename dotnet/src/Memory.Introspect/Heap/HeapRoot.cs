using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A reference from outside the heap that keeps an object alive.</summary>
public sealed class HeapRoot
{
    internal HeapRoot(MemoryGraph graph, Json root)
    {
        Node = new HeapNode(graph, (int)root.Number("node"));
        Kind = Enum.TryParse(root.Text("kind"), ignoreCase: true, out HeapRootKind kind) ? kind : HeapRootKind.Other;
        Name = root.Optional("name")?.AsText();
    }

    /// <summary>The object that is kept alive.</summary>
    public HeapNode Node { get; }

    /// <summary>What holds it.</summary>
    public HeapRootKind Kind { get; }

    /// <summary>The name of the field that holds it, or null if there is none.</summary>
    public string? Name { get; }

    /// <summary>Returns the kind, and the name if there is one.</summary>
    public override string ToString() => Name is null ? $"{Kind}" : $"{Kind} {Name}";
}
