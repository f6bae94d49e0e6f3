using System.Globalization;
using Microsoft.AspNetCore.Http;

namespace Memory.Introspect.AspNetCore;

/// <summary>A request's parameters. An unknown one is an error, so that nobody takes this process's heap for that of the <c>pid</c> they sent.</summary>
internal sealed class CaptureQuery
{
    private readonly IQueryCollection _query;

    public CaptureQuery(IQueryCollection query, params string[] names)
    {
        _query = query;
        if (query.Any(parameter => !names.Contains(parameter.Key) || parameter.Value.Count != 1))
        {
            throw new BadHttpRequestException($"This route takes only {string.Join(" and ", names)}, once.");
        }
    }

    /// <summary>The first choice is the default.</summary>
    public string OneOf(string name, params string[] choices) => (string?)_query[name] switch
    {
        null => choices[0],
        var value when choices.Contains(value) => value,
        _ => throw new BadHttpRequestException($"{name} must be one of: {string.Join(", ", choices)}."),
    };

    public int Number(string name, int fallback, int most) => (string?)_query[name] switch
    {
        null => fallback,
        var text when int.TryParse(text, NumberStyles.None, CultureInfo.InvariantCulture, out int value) && value >= 1 && value <= most => value,
        _ => throw new BadHttpRequestException($"{name} must be a whole number from 1 to {most}."),
    };
}
