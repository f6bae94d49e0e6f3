using System.Globalization;
using System.Text;

namespace Memory.Introspect.Testing;

/// <summary>The message and files of a failed check.</summary>
internal sealed class Failure
{
    private readonly StringBuilder _text = new();

    internal void Line(FormattableString line) => _text.AppendLine(line.ToString(CultureInfo.InvariantCulture));

    internal void Path(IEnumerable<string> steps, string? advice, string label = "")
    {
        Line($"    {label}{string.Join(" -> ", steps)}");
        if (advice is not null)
        {
            Line($"    {advice}");
        }
    }

    /// <summary>The verdict stands even if its files cannot be written.</summary>
    internal MemoryLeakException Save(MemoryGraph graph, string? directory, IEnumerable<HeapSnapshot>? earlier = null, LeakOptions? options = null)
    {
        string? heap = null, page = null;
        try
        {
            DirectoryInfo folder = Directory.CreateDirectory(directory ?? System.IO.Path.Combine(AppContext.BaseDirectory, "leak-reports"));
            string name = FormattableString.Invariant($"leak-{DateTime.UtcNow:yyyyMMdd-HHmmss}-{Guid.NewGuid().ToString("N")[..8]}");
            string stem = System.IO.Path.Combine(folder.FullName, name);
            graph.SaveToDisk($"{stem}.gcdump");
            Line($"Heap: {heap = $"{stem}.gcdump"}");
            graph.SaveHtml($"{stem}.html", earlier, options);
            Line($"Page: {page = $"{stem}.html"}");
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or ArgumentException or MemoryIntrospectionException)
        {
            return Unsaved(error, heap);
        }

        return new MemoryLeakException(_text.ToString().TrimEnd(), heap, page);
    }

    internal MemoryLeakException Unsaved(Exception error, string? heap = null) =>
        new($"{_text}The {(heap is null ? "heap" : "page")} was not saved: {error.Message}", heap, null);
}
