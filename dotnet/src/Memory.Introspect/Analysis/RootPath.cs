using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>One way from a root to some objects.</summary>
public sealed class RootPath
{
    internal RootPath(Json path)
    {
        Path = path.Texts("path");
        RootKind = path.NamedOrDefault<HeapRootKind>("rootKind");
        Count = path.Number("count");
        TotalSize = path.Number("bytes");
        AlsoHolds = path.Field("alsoHolds").AsBoolean();
        Pattern = path.NamedOrDefault<LeakPattern>("pattern");
        Advice = path.Optional("advice")?.AsText();
    }

    /// <summary>The root, the types in between, and the objects' type. The insides of collections and linked lists are folded.</summary>
    public IReadOnlyList<string> Path { get; }

    /// <summary>What the path starts at.</summary>
    public HeapRootKind RootKind { get; }

    /// <summary>The number of objects that the path leads to.</summary>
    public long Count { get; }

    /// <inheritdoc cref="HeapType.TotalSize"/>
    public long TotalSize { get; }

    /// <summary>Whether these objects are on an earlier path too, and would stay alive if only that one were cut.</summary>
    public bool AlsoHolds { get; }

    /// <summary>The known kind of leak that the path looks like.</summary>
    public LeakPattern Pattern { get; }

    /// <summary>A sentence on the likely cause and its fix, or null if the path has no known pattern.</summary>
    public string? Advice { get; }

    /// <summary>Returns the steps of <see cref="Path"/>, with arrows between them.</summary>
    public override string ToString() => string.Join(" -> ", Path);
}
