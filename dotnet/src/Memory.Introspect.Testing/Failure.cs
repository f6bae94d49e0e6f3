using System.Globalization;
using System.Text;
using System.Text.RegularExpressions;

namespace Memory.Introspect.Testing;

/// <summary>The message and files of a failed check.</summary>
internal sealed class Failure(Caller caller)
{
    internal const string TestsVariable = "the test's variable";

    private const int MostPaths = 5;
    private const int MostContents = 3;
    private const int LongestName = 100;

    private readonly StringBuilder _text = new();
    private readonly (Type Class, string Method) _test = caller.FindTest();

    internal string Text => _text.ToString().TrimEnd();

    /// <summary>A running test holds its variables through frames, closures and the tasks that it awaits, which are nothing to mend.</summary>
    internal IReadOnlyList<string> FromTheTest(IReadOnlyList<string> path)
    {
        const string Frame = @"^[^<]*<>c__DisplayClass|>d(__\d+)?\b";
        const string Plumbing = @"^(stack$|\(.*more\)$|Xunit\.Sdk\.|(Task|Action|Func)\b|[^<]*(Continuation|TaskCompletionSource|PendingCheck))";
        string[] run = [.. path.SkipLast(1).TakeWhile(step => Regex.IsMatch(step, $"{Frame}|{Plumbing}"))];
        int last = Array.FindLastIndex(run, step => Regex.IsMatch(step, Frame));

        // Another thread's variables are not the test's.
        return last >= 0 && Array.Exists(run, step => Regex.IsMatch(step, $"^closure |{nameof(PendingCheck<int>)}|<{Regex.Escape(_test.Method)}>"))
            ? [$"{TestsVariable} {Regex.Match(run[last], @"DisplayClass[\d_]+(?:<.*>)?\.(\w+)$").Groups[1]}".TrimEnd(), .. path.Skip(last + 1)]
            : path;
    }

    internal void Line(FormattableString line) => _text.AppendLine(line.ToString(CultureInfo.InvariantCulture));

    internal void Path(IEnumerable<string> steps, string? advice, string label = "")
    {
        Line($"    {label}{string.Join(" -> ", steps)}");
        if (advice is not null)
        {
            Line($"    {advice}");
        }
    }

    internal void Path(RootPath path, string label = "")
    {
        // An awaiting test hangs on an Action, which is no event.
        IReadOnlyList<string> shown = FromTheTest(path.Path);
        bool isOfPlumbing = path.Pattern is LeakPattern.Event && shown.Count < path.Path.Count && !shown.Any(step => Regex.IsMatch(step, "Action|Handler"));
        Path(shown, isOfPlumbing ? null : path.Advice, label);
    }

    /// <summary>With <paramref name="earlier"/>, only those that have gained objects since.</summary>
    internal void Holders(MemoryGraph graph, HeapType type, MemoryGraph? earlier, CancellationToken cancellationToken)
    {
        string Key(RootPath path) => string.Join('\n', FromTheTest(path.Path));
        ILookup<string, RootPath>? before = earlier?.Types.FirstOrDefault(other => other.TypeId == type.TypeId) is { } same
            ? earlier.PathsToRoot(same, int.MaxValue, cancellationToken).ToLookup(Key)
            : null;
        IEnumerable<(RootPath Path, long Gain)> holders = graph.PathsToRoot(type, before is null ? MostPaths : int.MaxValue, cancellationToken)
            .Select(path => (Path: path, Gain: path.Count - (before?[Key(path)].FirstOrDefault()?.Count ?? 0)))
            .Where(holder => holder.Gain > 0).DistinctBy(holder => Key(holder.Path)).OrderBy(holder => (holder.Path.AlsoHolds, -holder.Gain));
        foreach ((RootPath path, long gain) in holders.Take(MostPaths))
        {
            Path(path, FormattableString.Invariant($"{gain:N0}{(earlier is null ? "" : " more")}{(path.AlsoHolds ? " also" : "")} held by "));
        }
    }

    /// <summary>What makes some objects as large as they are.</summary>
    internal void Contents(IEnumerable<(HeapType Type, Total Total)> retained)
    {
        IEnumerable<string> largest = retained.Where(row => row.Total.Bytes > 0).OrderByDescending(row => row.Total.Bytes).Take(MostContents)
            .Select(row => FormattableString.Invariant($"{row.Total.Bytes:N0} B in {row.Total.Count:N0} x {row.Type}"));
        Line($"  Most of it is {string.Join(", ", largest)}.");
    }

    /// <summary>The verdict stands even if its files cannot be written. <paramref name="savePage"/> stands in for the graph's own page.</summary>
    internal MemoryLeakException Save(MemoryGraph graph, Action<string, string>? savePage = null)
    {
        string? heap = null, page = null;
        try
        {
            DirectoryInfo folder = Directory.CreateDirectory(caller.Directory ?? System.IO.Path.Combine(AppContext.BaseDirectory, "leak-reports"));
            string test = $"{_test.Class.Name}.{_test.Method}";
            string name = FormattableString.Invariant($"leak-{Regex.Replace(test[..Math.Min(test.Length, LongestName)], "[^A-Za-z0-9.]", "_")}-{DateTime.UtcNow:yyyyMMdd-HHmmss}-{Guid.NewGuid().ToString("N")[..8]}");
            string stem = System.IO.Path.Combine(folder.FullName, name);
            graph.SaveToDisk($"{stem}.gcdump");
            Line($"Heap: {heap = $"{stem}.gcdump"}");
            (savePage ?? ((path, title) => graph.SaveHtml(path, title: title)))($"{stem}.html", test);
            Line($"Page: {page = $"{stem}.html"}");
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or ArgumentException or MemoryIntrospectionException)
        {
            return Unsaved(error, heap);
        }

        return new MemoryLeakException(Text, heap, page);
    }

    /// <summary>For a check whose own graph would mislead whoever opens the file. The caller has the turn.</summary>
    internal MemoryLeakException SaveNewCapture(Action<string, string>? savePage = null)
    {
        try
        {
            using MemoryGraph graph = OwnHeap.SettleAndCapture(caller.CancellationToken);
            return Save(graph, savePage);
        }
        catch (Exception error) when (error is MemoryIntrospectionException or InconclusiveLeakCheckException)
        {
            return Unsaved(error, null);
        }
    }

    private MemoryLeakException Unsaved(Exception error, string? heap) =>
        new($"{_text}The {(heap is null ? "heap" : "page")} was not saved: {error.Message}", heap, null);
}
