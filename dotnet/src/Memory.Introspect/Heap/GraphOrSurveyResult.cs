using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a capture in which a survey may stand in for a graph.</summary>
internal sealed class GraphOrSurveyResult : CaptureResult, IDisposable
{
    internal GraphOrSurveyResult(JobOutcome outcome, int? budgetInMB)
        : base(outcome)
    {
        Pause = outcome.Pause;
        if (Success)
        {
            (HeapCapture, ObjectCount) = (outcome.Result.Text("heapCapture"), outcome.Result.Number("objects"));
            Heap = HeapCapture == "survey" ? new HeapSurvey(outcome, budgetInMB) : new MemoryGraph(outcome, budgetInMB, isOfThisProcess: true);
        }
    }

    /// <summary>Null after a failure.</summary>
    internal HeapSnapshot? Heap { get; }

    /// <summary><c>walk</c>, <c>snapshot</c> or <c>survey</c>.</summary>
    internal string HeapCapture { get; } = "";

    internal long ObjectCount { get; }

    internal TimeSpan Pause { get; }

    public void Dispose() => Heap?.Dispose();
}

/// <summary>What a capture of a heap may give.</summary>
internal enum HeapForm
{
    Graph,
    Survey,
    WhicheverFits,
}
