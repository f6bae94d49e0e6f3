using System.Globalization;

namespace Fixture;

/// <summary>The arguments after the scenario's name.</summary>
internal sealed class Arguments(string[] words)
{
    public bool Has(string flag) => Array.IndexOf(words, flag) >= 0;

    public string? Text(string flag) => Has(flag) ? words[Array.IndexOf(words, flag) + 1] : null;

    public int Number(string flag, int fallback) =>
        Text(flag) is { } text ? int.Parse(text, CultureInfo.InvariantCulture) : fallback;
}
