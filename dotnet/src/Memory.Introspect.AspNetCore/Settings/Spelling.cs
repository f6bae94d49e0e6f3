using System.Globalization;
using System.Text.RegularExpressions;

namespace Memory.Introspect.AspNetCore;

/// <summary>Values as people type them. Each method gives null for text that is no such value.</summary>
internal static class Spelling
{
    private const RegexOptions Options = RegexOptions.IgnoreCase | RegexOptions.CultureInvariant;
    private const string Decimal = @"[0-9]+(?:[.,][0-9]+)?|[.,][0-9]+";

    /// <summary>Without the spaces, line ends and quotes that a file of variables leaves around it.</summary>
    public static string? Bare(string? text) => text?.Trim() switch
    {
        ['"', .. var inner, '"'] => inner,
        ['\'', .. var inner, '\''] => inner,
        var trimmed => trimmed,
    };

    /// <summary>A comma between digits is a decimal comma, unless the shares have points or per cent signs.</summary>
    public static IEnumerable<string> Items(string? text, bool areShares)
    {
        string list = Bare(text)?.Trim('[', ']') ?? "";
        string separators = !areShares ? @"[;,\s]+" : list.AsSpan().ContainsAny('.', '%') && !Regex.IsMatch(list, @"^[0-9]+,[0-9]+\s*%$") ? @"[;,]|\s+(?!%)" : @";|,?\s+(?!%)";
        return Regex.Split(list, separators).Select(item => Bare(item)!).Where(item => item.Length > 0);
    }

    public static double? Share(string text) => text.EndsWith('%') ? Number(text[..^1].TrimEnd()) / 100 : Number(text);

    public static bool? Switch(string text) => text.ToUpperInvariant() switch
    {
        "TRUE" or "YES" or "ON" or "1" => true,
        "FALSE" or "NO" or "OFF" or "0" => false,
        _ => null,
    };

    /// <summary>A name without the unit at its end, and the bytes in that unit.</summary>
    public static (string Stem, long? Unit) SplitUnit(string name) => Regex.Match(name.Trim(), "^(.+?)(?:In)?(Bytes|[KMG]i?B)$", Options) is { Success: true } match
        ? (match.Groups[1].Value, BytesIn(match.Groups[2].Value))
        : (name, null);

    /// <summary>A count of <paramref name="wanted"/> bytes. <paramref name="unit"/> is that of a bare number.</summary>
    public static long? Size(string text, long? unit, long wanted)
    {
        // Groups of three digits are thousands, unless a unit follows: 1,500 GB is not that.
        text = Regex.IsMatch(text, "^[0-9]{1,3}([,_ ][0-9]{3})+$") ? Regex.Replace(text, "[,_ ]", "") : text;
        Match match = Regex.Match(text, $@"^({Decimal})\s*(B|Bytes|[KMGT]i?B?)?$", Options);
        double? bytes = Number(match.Groups[1].Value) * (match.Groups[2].Success ? BytesIn(match.Groups[2].Value) : unit);
        return bytes / wanted is < 1e15 and { } count ? (long)Math.Ceiling(count) : null;
    }

    /// <summary>A bare number is taken for seconds, and <c>5:00</c> for hours.</summary>
    public static TimeSpan? Duration(string text, out bool isAmbiguous)
    {
        isAmbiguous = false;
        double? seconds;
        if (Regex.IsMatch(text, $"^({Decimal})$"))
        {
            seconds = Number(text);
            isAmbiguous = seconds is > 0 and < 1e11;
        }
        else if (Regex.Match(text, @"^([0-9]+):([0-9]{1,2})(?::([0-9]{1,2}(?:\.[0-9]+)?))?$") is { Success: true, Groups: var parts })
        {
            seconds = (Number(parts[1].Value) * 3600) + (Number(parts[2].Value) * 60) + (Number(parts[3].Value) ?? 0);
            isAmbiguous = !parts[3].Success && seconds < 1e11;
        }
        else
        {
            Match match = Regex.Match(text, $@"^(?:\s*({Decimal})\s*([a-z]+))+$", Options);
            double?[] terms = [.. match.Groups[1].Captures.Zip(match.Groups[2].Captures, (count, unit) => Number(count.Value) * SecondsIn(unit.Value))];
            seconds = match.Success && !terms.Contains(null) ? terms.Sum() : null;
        }

        return seconds is < 1e11 and { } total ? TimeSpan.FromTicks((long)Math.Round(total * TimeSpan.TicksPerSecond)) : null;
    }

    public static string InWords(TimeSpan time) => time.TotalHours >= 1 && time.Seconds == 0
        ? FormattableString.Invariant($"{(long)time.TotalHours} h {time.Minutes} min")
        : FormattableString.Invariant($"{time.TotalSeconds} seconds");

    private static double? Number(string text) =>
        double.TryParse(text.Replace(',', '.'), NumberStyles.Float, CultureInfo.InvariantCulture, out double number) ? number : null;

    private static long BytesIn(string unit) => 1L << (10 * "BKMGT".IndexOf(char.ToUpperInvariant(unit[0]), StringComparison.Ordinal));

    private static double? SecondsIn(string unit) => unit.ToUpperInvariant() switch
    {
        "MS" or "MILLISECOND" or "MILLISECONDS" => 0.001,
        "S" or "SEC" or "SECS" or "SECOND" or "SECONDS" => 1,
        "M" or "MIN" or "MINS" or "MINUTE" or "MINUTES" => 60,
        "H" or "HR" or "HRS" or "HOUR" or "HOURS" => 3600,
        "D" or "DAY" or "DAYS" => 86_400,
        _ => null,
    };
}
