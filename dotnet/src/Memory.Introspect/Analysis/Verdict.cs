using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The library's verdict on a process's memory, which the CLI's <c>investigate</c> gives too.</summary>
internal sealed class Verdict
{
    internal Verdict(JobOutcome outcome)
    {
        Leaks = new LeakReport(outcome);
        Recent = outcome.Result.Field("recent").ToList(static suspect => new LeakSuspect(suspect));
    }

    internal LeakReport Leaks { get; }

    /// <summary>What grew in the last interval alone, where <see cref="Leaks"/> explain less than half of that.</summary>
    internal IReadOnlyList<LeakSuspect> Recent { get; }

    /// <summary>Whether two readings alone show that what grows, or takes the room, is not in the GC heap.</summary>
    internal static bool IsOutsideGcHeap(MemoryUsageResult before, MemoryUsageResult now, CancellationToken cancellationToken) => Jobs.Run(
        new Request("drawVerdict", writer => writer.WriteJson("readings", $"[{before.ToReading()},{now.ToReading()}]")),
        static outcome => outcome.Result.Text("verdict") == "outsideGcHeap",
        cancellationToken);
}
