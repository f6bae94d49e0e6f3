using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A frame of the stack on which an object was allocated. Inlined methods have none, so its line allocates or calls what does.</summary>
public class AllocationFrame
{
    internal AllocationFrame(Json frame)
    {
        Method = frame.Text("method");
        File = frame.Optional("file")?.AsText();
        Line = (int?)frame.Optional("line")?.AsInt64();
    }

    /// <summary>The method with its type, as its source names it.</summary>
    public string Method { get; }

    /// <summary>The source file's path when it was compiled, or null without a PDB.</summary>
    public string? File { get; }

    /// <summary>The line, or null without a PDB.</summary>
    public int? Line { get; }
}

/// <summary>Where some of a suspect's objects were allocated: the first frame of the program's own.</summary>
public sealed class AllocationSite : AllocationFrame
{
    private readonly string _description;

    internal AllocationSite(Json site)
        : base(site)
    {
        Stack = site.Field("stack").ToList(static frame => new AllocationFrame(frame));
        Bytes = site.Number("bytes");
        Samples = site.Number("samples");
        _description = site.Text("description");
    }

    /// <summary>The heaviest of its stacks, from the allocation outwards.</summary>
    public IReadOnlyList<AllocationFrame> Stack { get; }

    /// <summary>An estimate of the suspect's live bytes that were allocated here while tracking was on.</summary>
    public long Bytes { get; }

    /// <summary>The sampled objects that the estimate rests on.</summary>
    public long Samples { get; }

    /// <summary>The site in a sentence.</summary>
    public override string ToString() => _description;
}
