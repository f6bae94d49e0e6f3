using System.Collections;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The findings of an analysis, in order. They are in managed memory, and outlive the graph.</summary>
/// <typeparam name="T">One finding.</typeparam>
public abstract class AnalysisResult<T> : IReadOnlyList<T>
{
    private readonly IReadOnlyList<T> _items;
    private readonly string _text;

    private protected AnalysisResult(JobOutcome outcome, string field, Func<Json, T> map)
    {
        _items = outcome.Result.Field(field).ToList(map);
        _text = outcome.ReadText();
        Warnings = outcome.Warnings;
    }

    /// <summary>What limits how far the findings can be trusted, the captures' own warnings included. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    /// <summary>The number of findings.</summary>
    public int Count => _items.Count;

    /// <inheritdoc/>
    public T this[int index] => _items[index];

    /// <inheritdoc/>
    public IEnumerator<T> GetEnumerator() => _items.GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>Returns the report as <c>dotnet-introspect</c> prints it.</summary>
    public override string ToString() => _text;
}
