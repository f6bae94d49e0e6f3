using System.Text.Json;

namespace Memory.Introspect.Interop;

/// <summary>Shorthand for reading reports. The reflection serializer would allocate more than a whole capture does.</summary>
internal static class JsonExtensions
{
    internal static JsonElement? Optional(this JsonElement parent, string name) =>
        parent.TryGetProperty(name, out JsonElement value) && value.ValueKind != JsonValueKind.Null ? value : null;

    internal static string Text(this JsonElement parent, string name) => parent.Optional(name)?.GetString() ?? "";

    internal static long Number(this JsonElement parent, string name) => parent.GetProperty(name).GetInt64();

    internal static TimeSpan Milliseconds(this JsonElement parent, string name) => TimeSpan.FromMilliseconds(parent.GetProperty(name).GetDouble());

    internal static T Named<T>(this JsonElement parent, string name)
        where T : struct, Enum => Enum.Parse<T>(parent.Text(name), ignoreCase: true);

    internal static IReadOnlyList<string> Texts(this JsonElement parent, string name) => parent.GetProperty(name).ToList(static item => item.GetString() ?? "");

    /// <summary>The member that a field names, or the zero member if the field is absent or its name is new.</summary>
    internal static T NamedOrDefault<T>(this JsonElement parent, string name)
        where T : struct, Enum => Enum.TryParse(parent.Text(name), ignoreCase: true, out T value) ? value : default;

    internal static IReadOnlyList<T> ToList<T>(this JsonElement array, Func<JsonElement, T> map)
    {
        var items = new List<T>(array.GetArrayLength());
        foreach (JsonElement item in array.EnumerateArray())
        {
            items.Add(map(item));
        }

        return items.AsReadOnly();
    }
}
