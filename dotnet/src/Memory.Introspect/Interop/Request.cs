using System.Globalization;
using System.Text;

namespace Memory.Introspect.Interop;

/// <summary>
/// What to ask of the native library: a name, its fields, and the jobs whose results it works on.
/// Requests are flat, and are written by hand for the reason that <see cref="Interop.Json"/> gives.
/// </summary>
internal sealed class Request
{
    private readonly StringBuilder _json = new("{\"request\":");

    internal Request(string name, Action<Request>? writeFields, params JobHandle[] inputs)
    {
        Inputs = inputs;
        AppendString(name);
        writeFields?.Invoke(this);
        Json = Encoding.UTF8.GetBytes(_json.Append("}\0").ToString());
    }

    internal JobHandle[] Inputs { get; }

    /// <summary>UTF-8, with a NUL at its end.</summary>
    internal byte[] Json { get; }

    /// <summary>A request that reads a file. It may be the first use of the native library.</summary>
    internal static Request ToLoad(string name, string path, int? memoryBudgetInMB)
    {
        string fullPath = Arguments.FullPath(path);
        Arguments.RequirePositive(memoryBudgetInMB, nameof(memoryBudgetInMB));
        NativeMethods.EnsureUsable();
        return new Request(name, writer =>
        {
            writer.WriteString("path", fullPath);
            if (memoryBudgetInMB is { } budget)
            {
                writer.WriteNumber("budgetMb", budget);
            }
        });
    }

    internal void WriteNumber(string name, long value) => Field(name).Append(value.ToString(CultureInfo.InvariantCulture));

    internal void WriteBoolean(string name, bool value) => Field(name).Append(value ? "true" : "false");

    internal void WriteString(string name, string value)
    {
        Field(name);
        AppendString(value);
    }

    internal void WriteOptional(string name, long? value)
    {
        if (value is { } number)
        {
            WriteNumber(name, number);
        }
    }

    internal void WriteOptional(string name, string? value)
    {
        if (value is not null)
        {
            WriteString(name, value);
        }
    }

    internal void WriteStrings(string name, IEnumerable<string> values)
    {
        Field(name).Append('[');
        string separator = "";
        foreach (string value in values)
        {
            _json.Append(separator);
            AppendString(value);
            separator = ",";
        }

        _json.Append(']');
    }

    /// <summary>For the rare value that is not flat.</summary>
    internal void WriteJson(string name, string json) => Field(name).Append(json);

    private StringBuilder Field(string name) => _json.Append(",\"").Append(name).Append("\":");

    private void AppendString(string value)
    {
        _json.Append('"');
        foreach (char unit in value)
        {
            _ = unit is < ' ' or '"' or '\\'
                ? _json.Append("\\u").Append(((int)unit).ToString("x4", CultureInfo.InvariantCulture))
                : _json.Append(unit);
        }

        _json.Append('"');
    }
}
