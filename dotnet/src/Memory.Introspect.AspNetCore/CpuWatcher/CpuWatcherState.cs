using System.Globalization;
using System.Text;

namespace Memory.Introspect.AspNetCore;

/// <summary>The state file: a line for the start of each capture.</summary>
internal static class CpuWatcherState
{
    /// <exception cref="FormatException">The file is damaged.</exception>
    public static DateTimeOffset[] Read(string path) =>
        Array.ConvertAll((StateFile.Read(path) ?? "").Split('\n', StringSplitOptions.RemoveEmptyEntries | StringSplitOptions.TrimEntries), Parse);

    public static void Write(string path, IEnumerable<DateTimeOffset> starts) =>
        StateFile.Write(path, Encoding.UTF8.GetBytes(string.Concat(starts.Select(start => FormattableString.Invariant($"{start:O}\n")))), isDurable: true);

    private static DateTimeOffset Parse(string line) => DateTimeOffset.TryParseExact(line, "O", CultureInfo.InvariantCulture, DateTimeStyles.None, out DateTimeOffset start)
        ? start
        : throw new FormatException("A line is not a time.");
}
