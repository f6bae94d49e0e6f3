using System.Text.Json;

namespace Memory.Introspect.AspNetCore;

/// <summary>The state file. Later releases may add fields, and change the version only if these change their meaning.</summary>
internal sealed class HeapWatcherState
{
    private const int Version = 1;
    private const long LargestFileBytes = 16 << 20;

    /// <summary>Still true in the file after a run that ended without shutdown.</summary>
    public bool Running { get; set; }

    public List<DateTimeOffset> Captures { get; set; } = [];

    public string? LastReading { get; set; }

    public string? LastSuspect { get; set; }

    public static HeapWatcherState Read(string path)
    {
        using FileStream file = File.OpenRead(path);
        using JsonDocument document = file.Length <= LargestFileBytes ? JsonDocument.Parse(file) : throw new FormatException("It is too large.");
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

    /// <summary>Replaces the file in one step. Only a durable write waits for the disk.</summary>
    public void Write(string path, bool isDurable)
    {
        string temporary = $"{path}.new";
        File.Delete(temporary);
        using (var file = new FileStream(temporary, FileMode.CreateNew, FileAccess.Write))
        {
            using var json = new Utf8JsonWriter(file, new() { Indented = true });
            json.WriteStartObject();
            json.WriteNumber("version", Version);
            json.WriteBoolean("running", Running);
            json.WriteStartArray("captures");
            Captures.ForEach(json.WriteStringValue);
            json.WriteEndArray();
            json.WriteString("lastReading", LastReading);
            json.WriteString("lastSuspect", LastSuspect);
            json.WriteEndObject();
            json.Flush();
            file.Flush(isDurable);
        }

        File.Move(temporary, path, overwrite: true);
    }
}
