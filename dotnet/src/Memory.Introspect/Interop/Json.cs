using System.Buffers.Text;
using System.Globalization;
using System.Text;

namespace Memory.Introspect.Interop;

/// <summary>One value in JSON that the native library wrote, which is valid and has no white space. It borrows the bytes.</summary>
/// <remarks>System.Text.Json, with what it loads, would keep 2 MB more resident in the host.</remarks>
internal readonly struct Json(byte[] bytes, int start = 0)
{
    internal ReadOnlySpan<byte> Raw => bytes.AsSpan(start, End() - start);

    /// <summary>Null for a field that is absent or null.</summary>
    internal Json? Optional(string name)
    {
        for (int at = start + 1; bytes[at] == '"';)
        {
            int colon = At(at).End();
            if (Spells(at + 1, colon - 1, name))
            {
                return bytes[colon + 1] == 'n' ? null : At(colon + 1);
            }

            at = At(colon + 1).Next();
        }

        return null;
    }

    internal Json Field(string name) => Optional(name)
        ?? throw new MemoryIntrospectionException(MemoryIntrospectionErrorKind.Internal, $"The native library's report has no {name}. This is a bug: please report it.");

    internal string Text(string name) => Optional(name)?.AsText() ?? "";

    internal long Number(string name) => Field(name).AsInt64();

    internal TimeSpan Milliseconds(string name) => TimeSpan.FromMilliseconds(Field(name).AsDouble());

    internal IReadOnlyList<string> Texts(string name) => Field(name).ToList(static item => item.AsText());

    internal T Named<T>(string name)
        where T : struct, Enum => Enum.Parse<T>(Text(name), ignoreCase: true);

    /// <summary>The member that a field names, or the zero member if the field is absent or its name is new.</summary>
    internal T NamedOrDefault<T>(string name)
        where T : struct, Enum => Enum.TryParse(Text(name), ignoreCase: true, out T value) ? value : default;

    internal bool AsBoolean() => bytes[start] == 't';

    internal long AsInt64() => Utf8Parser.TryParse(Raw, out long value, out int length) && length == Raw.Length ? value : throw NotA("whole number");

    internal ulong AsUInt64() => Utf8Parser.TryParse(Raw, out ulong value, out int length) && length == Raw.Length ? value : throw NotA("whole number");

    internal double AsDouble() => Utf8Parser.TryParse(Raw, out double value, out _) ? value : throw NotA("number");

    internal string AsText()
    {
        string escaped = bytes[start] == '"' ? Encoding.UTF8.GetString(Raw[1..^1]) : throw NotA("string");
        return escaped.Contains('\\', StringComparison.Ordinal) ? Unescape(escaped) : escaped;
    }

    internal IReadOnlyList<T> ToList<T>(Func<Json, T> map)
    {
        var items = new List<T>();
        for (int at = start + 1; bytes[at] != ']'; at = At(at).Next())
        {
            items.Add(map(At(at)));
        }

        return items.AsReadOnly();
    }

    internal IEnumerable<(string Name, Json Value)> Fields()
    {
        for (int at = start + 1; bytes[at] == '"';)
        {
            Json value = At(At(at).End() + 1);
            yield return (At(at).AsText(), value);
            at = value.Next();
        }
    }

    private static string Unescape(string escaped)
    {
        var text = new StringBuilder(escaped.Length);
        for (int at = 0; at < escaped.Length; at++)
        {
            text.Append(escaped[at] != '\\' ? escaped[at] : escaped[++at] switch
            {
                'b' => '\b',
                'f' => '\f',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => (char)int.Parse(escaped.AsSpan((at += 4) - 3, 4), NumberStyles.HexNumber, CultureInfo.InvariantCulture),
                char itself => itself,
            });
        }

        return text.ToString();
    }

    private Json At(int position) => new(bytes, position);

    /// <summary>The names that are looked up are ASCII.</summary>
    private bool Spells(int from, int to, string name)
    {
        int same = 0;
        while (to - from == name.Length && same < name.Length && bytes[from + same] == name[same])
        {
            same++;
        }

        return same == name.Length;
    }

    /// <summary>Where the next item or field starts, or else the closing bracket.</summary>
    private int Next() => End() is var end && bytes[end] == ',' ? end + 1 : end;

    private int End()
    {
        int at = start;
        for (int depth = 0; at < bytes.Length && (depth > 0 || bytes[at] is not ((byte)',' or (byte)':' or (byte)']' or (byte)'}' or < (byte)' ')); at++)
        {
            depth += bytes[at] switch { (byte)'[' or (byte)'{' => 1, (byte)']' or (byte)'}' => -1, _ => 0 };
            if (bytes[at] == '"')
            {
                while (bytes[++at] != '"')
                {
                    at += bytes[at] == '\\' ? 1 : 0;
                }
            }
        }

        return at;
    }

    private MemoryIntrospectionException NotA(string kind) =>
        new(MemoryIntrospectionErrorKind.Internal, $"The native library gave {Encoding.UTF8.GetString(Raw)} for a {kind}. This is a bug: please report it.");
}
