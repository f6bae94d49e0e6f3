using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A holder, with its items, that has an outsized share of a heap or that grew from each capture to the next.</summary>
public sealed class LeakSuspect
{
    internal LeakSuspect(Json suspect)
    {
        Id = suspect.Text("id");
        TypeName = suspect.Text("type");
        DisplayName = suspect.Text("displayName");
        Count = suspect.Number("count");
        RetainedBytes = suspect.Number("retainedBytes");
        Path = suspect.Texts("path");
        Outline = suspect.Texts("outline");
        AlsoHeldBy = suspect.Field("alsoHeldBy").ToList(static path => path.ToList(static step => step.AsText()));
        AllocationSites = suspect.Optional("allocationSites")?.ToList(static site => new AllocationSite(site)) ?? [];
        Detail = suspect.Optional("detail")?.AsText();
        NoteKind = suspect.Optional("kind")?.AsText();
        Pattern = suspect.NamedOrDefault<LeakPattern>("pattern");
        Advice = suspect.Optional("advice")?.AsText();
        Share = suspect.Field("share").AsDouble();
        CountDelta = suspect.Optional("countDelta")?.AsInt64();
        BytesDelta = suspect.Optional("bytesDelta")?.AsInt64();
        Series = suspect.Optional("series")?.ToList(static total => (total.Number("count"), total.Number("bytes"))) ?? [];
    }

    /// <summary>The same for this leak in every run of the program. See <see cref="LeakOptions.IgnoredIds"/>.</summary>
    public string Id { get; }

    /// <summary>The type of the objects, as <see cref="HeapType.Name"/>.</summary>
    public string TypeName { get; }

    /// <summary>The type of the objects, as C# writes it.</summary>
    public string DisplayName { get; }

    /// <summary>The number of these objects in the latest capture.</summary>
    public long Count { get; }

    /// <summary>Their size in the latest capture, with what hangs on them alone and with their holder's storage.</summary>
    public long RetainedBytes { get; }

    /// <summary>From the nearest static or singleton down to the objects' type. The insides of collections and linked lists are folded.</summary>
    public IReadOnlyList<string> Path { get; }

    /// <summary>The paths of other holders of the same objects. Those have to let go too.</summary>
    public IReadOnlyList<IReadOnlyList<string>> AlsoHeldBy { get; }

    /// <summary>Where its objects were allocated, the heaviest first. Empty unless <see cref="MemoryIntrospector.TrackAllocationsAsync"/> sampled some.</summary>
    public IReadOnlyList<AllocationSite> AllocationSites { get; }

    /// <summary>What the path and the figures leave unsaid, such as the async method that is stuck, or null.</summary>
    public string? Detail { get; }

    /// <inheritdoc cref="RootPath.Pattern"/>
    public LeakPattern Pattern { get; }

    /// <inheritdoc cref="RootPath.Advice"/>
    public string? Advice { get; }

    /// <summary>From 0 to 1: the suspect's part of the heap or, with earlier captures, of all growth.</summary>
    public double Share { get; }

    /// <summary>The objects gained since the first capture, or null if there is only one.</summary>
    public long? CountDelta { get; }

    /// <summary>The bytes gained since the first capture, or null if there is only one.</summary>
    public long? BytesDelta { get; }

    /// <summary>The objects, and the bytes that they hold, in each capture from the oldest on. Empty if there is only one.</summary>
    public IReadOnlyList<(long Count, long Bytes)> Series { get; }

    /// <summary>For one of <see cref="LeakReport.Notes"/>: <c>pool</c>, <c>filling</c>, <c>slowing</c>, <c>resized</c> or <c>finalizable</c>. Later versions may add more.</summary>
    public string? NoteKind { get; }

    /// <summary><see cref="Path"/> without long runs of the framework's objects.</summary>
    internal IReadOnlyList<string> Outline { get; }

    /// <inheritdoc cref="RootPath.ToString"/>
    public override string ToString() => string.Join(" -> ", Path);
}
