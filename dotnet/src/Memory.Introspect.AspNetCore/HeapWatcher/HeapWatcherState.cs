using System.Buffers;
using System.Text.Json;

namespace Memory.Introspect.AspNetCore;

/// <summary>The state file. Later releases may add fields, and change the version only if these change their meaning.</summary>
internal sealed class HeapWatcherState
{
    private const int Version = 1;

    /// <summary>Still true in the file after a run that ended without shutdown.</summary>
    public bool Running { get; set; }

    public IReadOnlyList<DateTimeOffset> Captures { get; set; } = [];

    public string? LastReading { get; set; }

    public string? LastSuspect { get; set; }

    public static HeapWatcherState Read(string path)
    {
        if (StateFile.Read(path) is not { } text)
        {
            return new();
        }

        using var document = JsonDocument.Parse(text);
        JsonElement root = document.RootElement;
        int version = root.GetProperty("version").GetInt32();
        return version != Version ? throw new FormatException($"It has version {version}, and this release reads version {Version}.") : new()
        {
            Running = root.GetProperty("running").GetBoolean(),
            Captures = [.. root.GetProperty("captures").EnumerateArray().Select(time => time.GetDateTimeOffset())],
            LastReading = root.GetProperty("lastReading").GetString(),
            LastSuspect = root.GetProperty("lastSuspect").GetString(),
        };
    }

    public void Write(string path, bool isDurable)
    {
        var content = new ArrayBufferWriter<byte>();
        using (var json = new Utf8JsonWriter(content, new() { Indented = true }))
        {
            json.WriteStartObject();
            json.WriteNumber("version", Version);
            json.WriteBoolean("running", Running);
            json.WriteStartArray("captures");
            Captures.ToList().ForEach(json.WriteStringValue);
            json.WriteEndArray();
            json.WriteString("lastReading", LastReading);
            json.WriteString("lastSuspect", LastSuspect);
            json.WriteEndObject();
        }

        StateFile.Write(path, content.WrittenSpan, isDurable);
    }
}
