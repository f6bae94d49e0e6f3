using System.Globalization;

namespace Memory.Introspect.AspNetCore;

/// <summary>When the latest captures began. It is kept in a file, so that an app that keeps restarting is not sampled each time.</summary>
internal sealed class CpuCaptureHistory(CpuWatcherOptions options)
{
    private const int LargestFile = 1 << 20;

    private List<DateTimeOffset> _starts = [];

    private static TimeSpan Day => TimeSpan.FromDays(1);

    public bool Allows(DateTimeOffset now) =>
        _starts.TrueForAll(start => now - start >= options.Cooldown) && _starts.Count(start => now - start < Day) < options.MaxCapturesPerDay;

    public void Add(DateTimeOffset now)
    {
        _starts.RemoveAll(start => now - start >= Day);
        _starts.Add(now);
    }

    /// <exception cref="FormatException">The file is damaged.</exception>
    public void Load(string path, DateTimeOffset now)
    {
        if (!File.Exists(path))
        {
            return;
        }

        if (new FileInfo(path).Length > LargestFile)
        {
            throw new FormatException("It is too large.");
        }

        // A time in the future, from a clock that was wrong, would silence the watcher until then.
        _starts = [.. File.ReadLines(path).Select(Parse).Select(start => start > now ? now : start)];
    }

    public void Save(string path)
    {
        string partial = $"{path}.tmp";
        File.WriteAllLines(partial, _starts.Select(start => start.ToString("O", CultureInfo.InvariantCulture)));
        File.Move(partial, path, overwrite: true);
    }

    private static DateTimeOffset Parse(string line) => DateTimeOffset.TryParseExact(line, "O", CultureInfo.InvariantCulture, DateTimeStyles.None, out DateTimeOffset start)
        ? start
        : throw new FormatException("A line is not a time.");
}
