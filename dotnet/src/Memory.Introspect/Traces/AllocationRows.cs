using System.Diagnostics.CodeAnalysis;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The part of the GC heap that an object was allocated on.</summary>
public enum ObjectHeap
{
    /// <summary>The small object heap.</summary>
    Small,

    /// <summary>The large object heap, by default for objects of 85,000 bytes or more.</summary>
    Large,

    /// <summary>The pinned object heap.</summary>
    Pinned,
}

/// <summary>The allocations of one type on one heap.</summary>
public sealed class AllocatedType
{
    internal AllocatedType(Json row) =>
        (Name, DisplayName, Heap, Bytes, SampleCount) = (row.Text("name"), row.Text("displayName"), row.Named<ObjectHeap>("heap"), row.Number("bytes"), row.Number("samples"));

    /// <summary>The type's full name, as the runtime writes it.</summary>
    public string Name { get; }

    /// <summary>Its name as in C#, and as heap reports show it.</summary>
    public string DisplayName { get; }

    /// <summary>Where the objects were allocated.</summary>
    public ObjectHeap Heap { get; }

    /// <summary>The estimated bytes.</summary>
    public long Bytes { get; }

    /// <summary>The number of samples that the estimate rests on.</summary>
    public long SampleCount { get; }

    /// <summary>Returns the name and the bytes, for a log.</summary>
    public override string ToString() => $"{Name} ({Heap}): {Bytes:N0} bytes";
}

/// <summary>The allocations of one method.</summary>
public sealed class AllocatingMethod
{
    internal AllocatingMethod(Json row) =>
        (Name, DisplayName, Bytes, InclusiveBytes) = (row.Text("name"), row.Text("displayName"), row.Number("bytes"), row.Number("inclusiveBytes"));

    /// <inheritdoc cref="SampledMethod.Name"/>
    public string Name { get; }

    /// <inheritdoc cref="SampledMethod.DisplayName"/>
    public string DisplayName { get; }

    /// <summary>The estimated bytes that it allocates itself.</summary>
    public long Bytes { get; }

    /// <summary>The same, with all that it calls.</summary>
    public long InclusiveBytes { get; }

    /// <summary>Returns the name and the bytes, for a log.</summary>
    public override string ToString() => $"{DisplayName}: {Bytes:N0} bytes";
}

/// <summary>The allocations of one type on one heap from one call stack.</summary>
[SuppressMessage("Naming", "CA1711", Justification = "It is a call stack, not a collection.")]
public sealed class AllocationStack
{
    internal AllocationStack(Json row, Func<string, string> shared)
    {
        (TypeName, Heap) = (shared(row.Text("type")), row.Named<ObjectHeap>("heap"));
        (Bytes, SampleCount) = (row.Number("bytes"), row.Number("samples"));
        Frames = row.Field("frames").ToList(frame => shared(frame.AsText()));
    }

    /// <inheritdoc cref="AllocatedType.Name"/>
    public string TypeName { get; }

    /// <inheritdoc cref="AllocatedType.Heap"/>
    public ObjectHeap Heap { get; }

    /// <inheritdoc cref="AllocatedType.Bytes"/>
    public long Bytes { get; }

    /// <inheritdoc cref="AllocatedType.SampleCount"/>
    public long SampleCount { get; }

    /// <summary>Method names, from the one that allocated to its outermost caller.</summary>
    public IReadOnlyList<string> Frames { get; }
}
