using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A type in a <see cref="MemoryGraph"/>. Names are not unique: the runtime names a nested type without its outer type.</summary>
public sealed class HeapType
{
    internal HeapType(Json type)
    {
        Name = type.Text("name");
        DisplayName = type.Text("displayName");
        Module = type.Text("module");
        TypeId = type.Optional("typeId")?.AsText() is { } id ? Convert.ToUInt64(id, 16) : null;
        Count = type.Number("count");
        TotalSize = type.Number("bytes");
    }

    /// <summary>The name as PerfView and <c>dotnet-gcdump</c> show it.</summary>
    public string Name { get; }

    /// <summary>The name as C# writes it.</summary>
    public string DisplayName { get; }

    /// <summary>The module that defines the type, or an empty string if that is not known.</summary>
    public string Module { get; }

    /// <summary>The type's <see cref="RuntimeTypeHandle.Value"/> in the captured process, or null if the source does not record it.</summary>
    public ulong? TypeId { get; }

    /// <summary>The number of objects of this type.</summary>
    public long Count { get; }

    /// <summary>The size of those objects in bytes, without what they refer to.</summary>
    public long TotalSize { get; }

    /// <summary>Returns <see cref="DisplayName"/>.</summary>
    public override string ToString() => DisplayName;
}
