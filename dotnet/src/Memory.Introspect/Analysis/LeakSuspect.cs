using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Objects that retain an outsized share of a heap, or that grew from each snapshot to the next.</summary>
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

    /// <summary>The number of these objects in the latest snapshot.</summary>
    public long Count { get; }

    /// <summary>Their size in the latest snapshot, with what they keep alive.</summary>
    public long RetainedBytes { get; }

    /// <inheritdoc cref="RootPath.Path"/>
    public IReadOnlyList<string> Path { get; }

    /// <inheritdoc cref="RootPath.Pattern"/>
    public LeakPattern Pattern { get; }

    /// <inheritdoc cref="RootPath.Advice"/>
    public string? Advice { get; }

    /// <summary>From 0 to 1: the suspect's part of the heap or, with earlier snapshots, of all growth.</summary>
    public double Share { get; }

    /// <summary>The objects gained since the first snapshot, or null if there is only one.</summary>
    public long? CountDelta { get; }

    /// <summary>The bytes gained since the first snapshot, or null if there is only one.</summary>
    public long? BytesDelta { get; }

    /// <summary>The objects, and the bytes that they hold, in each snapshot from the oldest on. Empty if there is only one.</summary>
    public IReadOnlyList<(long Count, long Bytes)> Series { get; }

    /// <inheritdoc cref="RootPath.ToString"/>
    public override string ToString() => string.Join(" -> ", Path);
}
