using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The types of a heap beside those of a baseline, the one that grew most first.</summary>
public sealed class HeapDiff : AnalysisResult<TypeChange>
{
    internal HeapDiff(JobOutcome outcome)
        : base(outcome, "types", static type => new TypeChange(type))
    {
        CountDelta = outcome.Result.Number("countDelta");
        BytesDelta = outcome.Result.Number("bytesDelta");
    }

    /// <summary>The change in the number of all objects.</summary>
    public long CountDelta { get; }

    /// <summary>The change in the size of all objects.</summary>
    public long BytesDelta { get; }
}
