namespace Memory.Introspect.AspNetCore;

/// <summary>A small file that outlives the process.</summary>
internal static class StateFile
{
    private const long LargestBytes = 16 << 20;

    /// <summary>Null if there is none.</summary>
    /// <exception cref="FormatException">It is too large.</exception>
    public static string? Read(string path) => !File.Exists(path) ? null
        : new FileInfo(path).Length <= LargestBytes ? File.ReadAllText(path)
        : throw new FormatException("It is too large.");

    /// <summary>Replaces the file in one step. Only a durable write waits for the disk.</summary>
    public static void Write(string path, ReadOnlySpan<byte> content, bool isDurable)
    {
        string temporary = $"{path}.new";
        File.Delete(temporary);
        using (var file = new FileStream(temporary, FileMode.CreateNew, FileAccess.Write))
        {
            file.Write(content);
            file.Flush(isDurable);
        }

        File.Move(temporary, path, overwrite: true);
    }
}
