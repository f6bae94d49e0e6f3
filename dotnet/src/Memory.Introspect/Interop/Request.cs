using System.Buffers;
using System.Text.Json;

namespace Memory.Introspect.Interop;

/// <summary>What to ask of the native library: a name, its fields, and the jobs whose results it works on.</summary>
internal sealed class Request
{
    private readonly ArrayBufferWriter<byte> _json = new();

    internal Request(string name, Action<Utf8JsonWriter>? writeFields, params JobHandle[] inputs)
    {
        Inputs = inputs;
        using (var writer = new Utf8JsonWriter(_json))
        {
            writer.WriteStartObject();
            writer.WriteString("request", name);
            writeFields?.Invoke(writer);
            writer.WriteEndObject();
        }

        _json.Write("\0"u8);
    }

    internal JobHandle[] Inputs { get; }

    /// <summary>UTF-8, with a NUL at its end.</summary>
    internal ReadOnlySpan<byte> Json => _json.WrittenSpan;
}
