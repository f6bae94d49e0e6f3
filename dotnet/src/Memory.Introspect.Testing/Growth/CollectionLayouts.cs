using System.Buffers;
using System.Collections;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text;

namespace Memory.Introspect.Testing;

/// <summary>Where the framework's collections keep their arrays and counts on this runtime.</summary>
internal static class CollectionLayouts
{
    /// <summary>The capture's option <c>collections</c>. No field here has a type argument for its type, so one instantiation stands for all.</summary>
    internal static readonly string Json = $"[{string.Join(',', (string[])[
        .. Of<List<int>>("_size", "_items"),
        .. Of<Stack<int>>("_size", "_array"),
        .. Of<Queue<int>>("_size", "_array"),
        .. Of<PriorityQueue<int, int>>("_size", "_nodes"),
        .. Of<SortedList<int, int>>("_size", "keys", "values"),
        .. Of<Dictionary<int, int>>("_count", "_entries", "_buckets"),
        .. Of<HashSet<int>>("_count", "_entries", "_buckets"),
        .. Of<ArrayList>("_size", "_items"),
        .. Of<ArrayBufferWriter<int>>("_index", "_buffer"),
        .. Of<MemoryStream>("_length", "_buffer"),
        .. Of<StringBuilder>("m_ChunkLength", "m_ChunkChars")])}]";

    /// <summary>None, where a runtime names the fields otherwise.</summary>
    private static IEnumerable<string> Of<T>(string count, params string[] arrays) =>
        from array in arrays
        let offsets = (Array: OffsetOf(typeof(T), array), Count: OffsetOf(typeof(T), count), Free: OffsetOf(typeof(T), "_freeCount"))
        where offsets is { Array: not null, Count: not null }
        select FormattableString.Invariant(
            $$"""{"type":"{{typeof(T).FullName!.Split('`')[0]}}","array":{{offsets.Array}},"count":{{offsets.Count}},"freeCount":{{offsets.Free as object ?? "null"}}}""");

    /// <summary>Sets the field in an object of zeros, and looks where that shows.</summary>
    private static int? OffsetOf(Type type, string name)
    {
        if (type.GetField(name, BindingFlags.Instance | BindingFlags.NonPublic) is not { } field || !(field.FieldType.IsArray || field.FieldType == typeof(int)))
        {
            return null;
        }

        object blank = RuntimeHelpers.GetUninitializedObject(type);
        field.SetValue(blank, field.FieldType.IsArray ? Array.CreateInstance(field.FieldType.GetElementType()!, 0) : 1);

        // Any object's fields begin where this box's does, and the search ends at the one that was set.
        ref byte fields = ref Unsafe.As<StrongBox<byte>>(blank).Value;
        int offset = 0;
        while (Unsafe.Add(ref fields, offset) == 0)
        {
            offset++;
        }

        return IntPtr.Size + offset - (offset % (field.FieldType.IsArray ? IntPtr.Size : sizeof(int)));
    }
}
