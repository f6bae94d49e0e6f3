using Microsoft.Extensions.Logging;
using static System.FormattableString;

namespace Memory.Introspect.AspNetCore;

/// <summary>Every line that the heap watcher logs. Event ids stay for good, since alerts match on them.</summary>
internal static partial class HeapLog
{
    /// <summary>Of one kind, for one capture.</summary>
    public const int MostLines = 5;

    private const int MostSites = 2;
    private const int LongestStep = 100;
    private const int LongestPath = 240;

    [LoggerMessage(100, LogLevel.Information, "{Reason}, so the heap is being captured. {Figures}.")]
    public static partial void Capturing(this ILogger logger, string reason, string figures);

    [LoggerMessage(102, LogLevel.Information, "Nothing stands out in {LiveSize} of live objects. Earlier captures compared: {Snapshots}.")]
    public static partial void NoSuspect(this ILogger logger, string liveSize, int snapshots);

    [LoggerMessage(103, LogLevel.Warning, "{Reason}, and the growth is outside the GC heap. Look at native libraries, undisposed handles and threads. {Figures}.")]
    public static partial void OutsideGcHeap(this ILogger logger, string reason, string figures);

    [LoggerMessage(104, LogLevel.Information, "The heap's graph does not fit in memory, so the walk is streamed to disk. {Detail}")]
    public static partial void GraphDoesNotFit(this ILogger logger, string detail);

    [LoggerMessage(105, LogLevel.Warning, "{Heading}: {Types}. Run `dotnet-introspect leaks` on the .nettrace elsewhere to see what holds them.")]
    public static partial void TypesOfWalk(this ILogger logger, string heading, string types);

    [LoggerMessage(106, LogLevel.Warning, "The heap could not be streamed to disk. {Detail} {Figures}. Last suspect: {Suspect}.")]
    public static partial void NothingFits(this ILogger logger, string detail, string figures, string suspect);

    [LoggerMessage(107, LogLevel.Information, "Saved {Files}")]
    public static partial void FilesSaved(this ILogger logger, string files);

    [LoggerMessage(108, LogLevel.Warning, "{Reason}, but {Limit}, so the capture waits. {Figures}. Last suspect: {Suspect}.")]
    public static partial void CaptureWaits(this ILogger logger, string reason, string figures, string limit, string suspect);

    [LoggerMessage(109, LogLevel.Warning, "The last run ended without shutdown. Its last reading: {Figures}. Last suspect: {Suspect}.")]
    public static partial void UncleanEnd(this ILogger logger, string figures, string suspect);

    [LoggerMessage(110, LogLevel.Error, "The heap watcher cannot write to {Directory}, so findings go only to the log and limits may not survive a restart. {Detail}")]
    public static partial void CannotWrite(this ILogger logger, string directory, string detail);

    [LoggerMessage(111, LogLevel.Error, "The heap watcher's state in {Path} is damaged, so its limits start afresh. {Detail}")]
    public static partial void DamagedState(this ILogger logger, string path, string detail);

    [LoggerMessage(112, LogLevel.Warning, "The capture takes {Size}, more than the whole quota of {Quota}, so it is not kept. Raise DiskQuotaBytes.")]
    public static partial void OverQuota(this ILogger logger, string size, string quota);

    [LoggerMessage(113, LogLevel.Error, "OnFilesSaved failed. {Detail}")]
    public static partial void HookFailed(this ILogger logger, string detail, Exception? error);

    [LoggerMessage(114, LogLevel.Error, "The heap watcher failed, and the app runs on. {Detail}")]
    public static partial void WatcherFailed(this ILogger logger, string detail, Exception? error);

    [LoggerMessage(115, LogLevel.Information, "About this capture: {Detail}")]
    public static partial void CaptureWarned(this ILogger logger, string detail);

    [LoggerMessage(118, LogLevel.Information, "{TypeName} (id {SuspectId}) has stopped growing, so its suspicion lapses.")]
    public static partial void SuspectLapsed(this ILogger logger, string typeName, string suspectId);

    [LoggerMessage(119, LogLevel.Debug, "A baseline {Outcome}.")]
    public static partial void Baseline(this ILogger logger, string outcome);

    [LoggerMessage(120, LogLevel.Debug, "One way to capture the heap failed. {Detail}")]
    public static partial void TryFailed(this ILogger logger, string detail);

    [LoggerMessage(121, LogLevel.Warning, "TrackAllocations is set, but allocations are not tracked. {Detail}")]
    public static partial void NotTracking(this ILogger logger, string detail);

    // The fields that a text lacks are for structured logs.
#pragma warning disable SYSLIB1015
    [LoggerMessage(101, LogLevel.Warning, "Leak suspect: {Suspect} (id {SuspectId}). {Advice}")]
    public static partial void Suspect(this ILogger logger, string suspect, string suspectId, string advice, int Rank, string TypeName, long Count, long RetainedBytes, long? BytesDelta, string Path);

    [LoggerMessage(EventId = 117, Message = "Largest holders, {Rank}: {Holder} (id {HolderId}).")]
    public static partial void LargestHolder(this ILogger logger, LogLevel level, int rank, string holder, string holderId, string TypeName, long Count, long RetainedBytes, string Path);
#pragma warning restore SYSLIB1015

    /// <summary>As the library's reports write it, since one line can have both.</summary>
    public static string Size(long bytes)
    {
        int power = Math.Min((int)long.Log2(Math.Max(Math.Abs(bytes), 1)) / 10, 4);
        double amount = bytes / Math.Pow(1024, power);
        string unit = power == 0 ? "B" : $"{"KMGT"[power - 1]}B";
        return power > 0 && Math.Abs(amount) < 10 ? Invariant($"{amount:0.0} {unit}") : Invariant($"{amount:0} {unit}");
    }

    public static string Figures(MemoryUsageResult reading) =>
        $"GC heap {Size(reading.GcHeapBytes)}, GC free space {Size(reading.GcFreeBytes)}, other native memory {Size(reading.OtherNativeBytes)}, files {Size(reading.FileBytes)}"
        + (reading is { ContainerUsedBytes: { } used, ContainerLimitBytes: { } limit } ? $", container {Size(used)} of {Size(limit)}" : "")
        + (MemoryLimit.OfGc(reading) is { } gc ? $", GC hard limit {Size(gc.LimitBytes)}" : "");

    public static string Describe(LeakSuspect suspect) => Printable(
        Invariant($"{suspect.Count:N0} x {Short(suspect.DisplayName)} retain {Size(suspect.RetainedBytes)}{Growth(suspect.CountDelta, suspect.BytesDelta)}, held by {Short(suspect.Outline)}{Sentences([.. suspect.AllocationSites.Take(MostSites).Select(it => it.ToString()), suspect.Detail])}"));

    public static string Describe(TypeChange type) => Printable(
        Invariant($"{type.Count:N0} x {Short(type.DisplayName)} take {Size(type.TotalSize)}{Growth(type.CountDelta, type.BytesDelta)}"));

    /// <summary>A step's end has its field.</summary>
    public static string Short(string step) => Printable(step.Length <= LongestStep ? step : $"{step[..(LongestStep / 2)]}...{step[^((LongestStep / 2) - 3)..]}");

    /// <summary>The root, and as many of the last steps as fit. The last three always do.</summary>
    public static string Short(IReadOnlyList<string> path)
    {
        List<string> steps = [.. path.Select(Short)];
        bool isCut = false;
        for (; steps.Count > 4 && steps.Sum(step => step.Length + " -> ".Length) > LongestPath; isCut = true)
        {
            steps.RemoveAt(1);
        }

        return string.Join(" -> ", isCut ? [steps[0], "...", .. steps[1..]] : steps);
    }

    private static string Sentences(string?[] sentences) => string.Concat(sentences.OfType<string>().Select(it => $". {it.TrimEnd('.')}"));

    private static string Growth(long? count, long? bytes) => bytes > 0 ? Invariant($" ({count:+#,0;-#,0} objects, +{Size(bytes.Value)})") : "";

    /// <summary>A type's name must not forge a line of the log.</summary>
    public static string Printable(string text) => string.Concat(text.Select(unit => char.IsControl(unit) ? ' ' : unit));
}
