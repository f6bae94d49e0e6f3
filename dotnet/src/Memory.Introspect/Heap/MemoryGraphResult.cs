using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a heap capture. Disposing it frees the graph at once; otherwise the GC does so later.</summary>
public sealed class MemoryGraphResult : CaptureResult, IDisposable
{
    internal MemoryGraphResult(JobOutcome outcome, int? budgetInMB, bool isOfThisProcess)
        : base(outcome)
    {
        Pause = outcome.Pause;
        Graph = Success ? new MemoryGraph(outcome, budgetInMB, isOfThisProcess) : null;
    }

    // Left without a nullable annotation, so that code which has checked Success elsewhere compiles without a warning.
#nullable disable
    /// <summary>The heap, or null unless <see cref="CaptureResult.Success"/> is true.</summary>
    public MemoryGraph Graph { get; }
#nullable restore

    /// <summary>Whether the target sent no heap, or one with more objects than <see cref="MemoryIntrospectorOptions.MaxNodeCount"/>.</summary>
    public bool NoHeapFound => Exception?.Kind is MemoryIntrospectionErrorKind.NoHeap or MemoryIntrospectionErrorKind.NodeLimit;

    /// <summary>How long the capture paused the target. A failed capture may have paused it too. Zero if no pause was seen.</summary>
    public TimeSpan Pause { get; }

    /// <inheritdoc cref="MemoryGraph.SaveToDisk"/>
    /// <exception cref="InvalidOperationException">The capture did not succeed.</exception>
    public void SaveToDisk(string path)
    {
        if (!Success)
        {
            throw new InvalidOperationException($"There is no graph to save: check Success first. {Exception.Message}", Exception);
        }

        Graph.SaveToDisk(path);
    }

    /// <summary>Frees the native memory of <see cref="Graph"/>.</summary>
    public void Dispose() => Graph?.Dispose();
}
