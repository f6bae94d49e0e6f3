using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a heap capture. Disposing it frees the graph at once; otherwise the GC does so later.</summary>
public sealed class MemoryGraphResult : CaptureResult, IDisposable
{
    internal MemoryGraphResult(JobOutcome outcome, MemoryIntrospectorOptions options, bool isOfThisProcess)
        : base(outcome)
    {
        Pause = outcome.Pause;
        HeapCapture = options.HeapCapture;
        if (Success)
        {
            HeapCapture = outcome.Result.Text("heapCapture") == "snapshot" ? HeapCaptureMode.Snapshot : HeapCaptureMode.Walk;
            HeapCaptureReason = outcome.Result.Text("heapCaptureReason");
            DuplicateStrings = outcome.Result.Optional("duplicateStrings")?.Field("duplicates").ToList(static row => new DuplicateString(row)) ?? [];
            Graph = new MemoryGraph(outcome, options.MemoryBudgetInMB, isOfThisProcess);
        }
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

    /// <summary>How the heap was captured: by a walk or a snapshot. After a failure, the mode that was asked for.</summary>
    public HeapCaptureMode HeapCapture { get; }

    /// <summary>Why it was captured that way, for people. Empty after a failure.</summary>
    public string HeapCaptureReason { get; } = "";

    /// <summary>
    /// The strings with at least 128 live copies and 100 KB in all, the most wasteful first.
    /// Empty without <see cref="MemoryIntrospectorOptions.FindDuplicateStrings"/>.
    /// </summary>
    public IReadOnlyList<DuplicateString> DuplicateStrings { get; } = [];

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
