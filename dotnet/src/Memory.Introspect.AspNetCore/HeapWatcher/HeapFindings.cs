using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Analyses an alarm's graph or survey, logs what it shows, and saves it with its page.</summary>
internal sealed class HeapFindings(HeapWatcherOptions options, HeapHistory history, StandingSuspects standing, HeapJournal journal, ILogger logger)
{
    /// <summary>Caches and pools waver by less, in any one interval.</summary>
    private const long LeastRecentBytes = 1 << 20;

    /// <summary>Growth that may be a cache's filling counts only from this size, or this part of the heap.</summary>
    private const long UnconfirmedBytes = 16 << 20, UnconfirmedDivisor = 8;

    private readonly LeakOptions _leakOptions = new() { IgnoredIds = options.IgnoredSuspectIds };

    public void Report(HeapSnapshot heap, TimeSpan now, HeapFolder.Capture files, CancellationToken stopping)
    {
        var earlier = history.SeriesFor(now);
        Verdict verdict = heap.DrawVerdict(earlier.Select(it => it.Summary), _leakOptions, stopping);
        LeakSuspect[] IfLarge(IEnumerable<LeakSuspect> grown) => grown.Sum(it => it.BytesDelta) >= Math.Min(UnconfirmedBytes, heap.TotalSize / UnconfirmedDivisor) ? [.. grown] : [];
        LeakSuspect[] recent = IfLarge(verdict.Recent.Where(it => it.BytesDelta >= LeastRecentBytes));
        bool isConfirmed = earlier is [var oldest, _] && oldest.At >= options.WarmUp;
        LeakSuspect[] suspects = earlier.Length == 0 ? [] : [.. recent.Concat(isConfirmed ? verdict.Leaks : IfLarge(verdict.Leaks)).OrderByDescending(it => it.BytesDelta)];
        LeakSuspect[] doubtful = [.. verdict.Recent.Concat(verdict.Leaks).Where(it => it.BytesDelta is not null).Except(suspects)];
        IReadOnlyList<LeakSuspect> largest = earlier.Length == 0 ? verdict.Leaks : suspects.Length == 0 ? heap.FindLeaks(null, _leakOptions, stopping) : [];
        earlier = recent.Length > 0 ? earlier[^1..] : earlier;
        HeapSummary summary = heap.MakeSummary(stopping);
        try
        {
            standing.Replace(suspects, earlier is [var first, ..] ? first.At : TimeSpan.Zero, now);
            LogRemarks(heap, verdict.Leaks, doubtful);
            LogAnswer(heap, suspects, largest, earlier.Length);
            HeapSummary[] series = Array.ConvertAll(earlier, it => it.Summary);
            _ = files.TrySave(heap is HeapSurvey ? ".survey" : ".gcdump", heap.Save) && files.TrySave(".html", path => heap.MakePage(path, series, _leakOptions, null, stopping));
        }
        finally
        {
            // Last, as it may push out one of the series.
            history.Add(summary, now);
        }
    }

    private void LogRemarks(HeapSnapshot heap, LeakReport report, LeakSuspect[] doubtful)
    {
        // That an earlier capture was a survey is the rule, and no news.
        var warnings = report.Warnings.Where(it => it.Kind != "surveyed" || heap is HeapSurvey).Select(it => it.Message).Distinct();
        var notes = doubtful.Select(it => $"{HeapLog.Describe(it)}. It is too early to tell whether that goes on").Concat(report.Notes.Select(HeapLog.Describe));
        warnings.Concat(notes.Take(HeapLog.MostLines)).ToList().ForEach(logger.CaptureWarned);
    }

    private void LogAnswer(HeapSnapshot heap, LeakSuspect[] suspects, IReadOnlyList<LeakSuspect> largest, int compared)
    {
        if (suspects.Length > 0)
        {
            journal.NoteSuspect(HeapLog.Describe(suspects[0]));
        }
        else if (largest.Count > 0)
        {
            journal.NoteSuspect($"none, but the largest holder was {HeapLog.Describe(largest[0])}");
        }

        if (suspects.Length == 0 && (compared > 0 || largest.Count == 0))
        {
            logger.NoSuspect(HeapLog.Size(heap.TotalSize), compared);
        }

        int rank = 0;
        foreach (LeakSuspect it in suspects.Take(HeapLog.MostLines))
        {
            logger.Suspect(HeapLog.Describe(it), it.Id, it.Advice ?? "", ++rank, HeapLog.Printable(it.DisplayName), it.Count, it.RetainedBytes, it.BytesDelta, HeapLog.Printable(it.ToString()));
        }

        // With nothing to compare, this is the alarm's only answer.
        LogLevel level = compared == 0 ? LogLevel.Warning : LogLevel.Information;
        foreach (LeakSuspect it in largest.Take(HeapLog.MostLines))
        {
            logger.LargestHolder(level, ++rank, HeapLog.Describe(it), it.Id, HeapLog.Printable(it.DisplayName), it.Count, it.RetainedBytes, HeapLog.Printable(it.ToString()));
        }
    }
}
