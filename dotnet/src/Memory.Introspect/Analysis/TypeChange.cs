using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>How one type differs from a baseline.</summary>
public sealed class TypeChange
{
    internal TypeChange(Json type)
    {
        TypeName = type.Text("name");
        DisplayName = type.Text("displayName");
        Module = type.Text("module");
        Count = type.Number("count");
        TotalSize = type.Number("bytes");
        RetainedBytes = type.Optional("retainedBytes")?.AsInt64() ?? 0;
        CountDelta = type.Optional("countDelta")?.AsInt64();
        BytesDelta = type.Optional("bytesDelta")?.AsInt64();
    }

    /// <inheritdoc cref="HeapType.Name"/>
    public string TypeName { get; }

    /// <inheritdoc cref="HeapType.DisplayName"/>
    public string DisplayName { get; }

    /// <inheritdoc cref="HeapType.Module"/>
    public string Module { get; }

    /// <summary>The number of its objects in the later heap.</summary>
    public long Count { get; }

    /// <inheritdoc cref="HeapType.TotalSize"/>
    public long TotalSize { get; }

    /// <summary>The bytes that its objects keep alive, their own included. Zero in a <see cref="HeapWalkResult"/>, which follows no references.</summary>
    public long RetainedBytes { get; }

    /// <summary>The change in <see cref="Count"/>, or null if a missing type name leaves it unknown.</summary>
    public long? CountDelta { get; }

    /// <summary>The change in <see cref="TotalSize"/>, or null if a missing type name leaves it unknown.</summary>
    public long? BytesDelta { get; }

    /// <summary>Returns <see cref="DisplayName"/>.</summary>
    public override string ToString() => DisplayName;
}
