using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Analyses an alarm's graph or survey, logs what it shows, and saves it with its page.</summary>
internal sealed class HeapFindings(HeapWatcherOptions options, HeapHistory history, StandingSuspects standing, HeapJournal journal, ILogger logger)
{
    /// <summary>Caches and pools waver by less, in any one interval.</summary>
    private const long LeastRecentBytes = 1 << 20;

    private readonly LeakOptions _leakOptions = new() { IgnoredIds = options.IgnoredSuspectIds };

    public void Report(HeapSnapshot heap, TimeSpan now, HeapFolder.Capture files, CancellationToken stopping)
    {
        var earlier = history.SeriesFor(now);
        Verdict verdict = heap.DrawVerdict(earlier.Select(it => it.Summary), _leakOptions, stopping);
        LeakSuspect[] recent = [.. verdict.Recent.Where(it => it.BytesDelta >= LeastRecentBytes)];
        LeakSuspect[] suspects = earlier.Length == 0 ? [] : [.. recent.Concat(verdict.Leaks).OrderByDescending(it => it.BytesDelta)];
        IReadOnlyList<LeakSuspect> largest = earlier.Length == 0 ? verdict.Leaks : suspects.Length == 0 ? heap.FindLeaks(null, _leakOptions, stopping) : [];
        earlier = recent.Length > 0 ? earlier[^1..] : earlier;
        HeapSummary summary = heap.MakeSummary(stopping);
        try
        {
            standing.Replace(suspects, earlier is [var first, ..] ? first.At : TimeSpan.Zero, now);
            Log(heap, verdict.Leaks, suspects, largest, earlier.Length);
            HeapSummary[] series = Array.ConvertAll(earlier, it => it.Summary);
            _ = files.TrySave(heap is HeapSurvey ? ".survey" : ".gcdump", heap.Save) && files.TrySave(".html", path => heap.MakePage(path, series, _leakOptions, null, stopping));
        }
        finally
        {
            // Last, as it may push out one of the series.
            history.Add(summary, now);
        }
    }

    private void Log(HeapSnapshot heap, LeakReport report, LeakSuspect[] suspects, IReadOnlyList<LeakSuspect> largest, int compared)
    {
        // That an earlier capture was a survey is the rule, and no news.
        var warnings = report.Warnings.Where(it => it.Kind != "surveyed" || heap is HeapSurvey).Select(it => it.Message).Distinct();
        warnings.Concat(report.Notes.Take(HeapLog.MostLines).Select(HeapLog.Describe)).ToList().ForEach(logger.CaptureWarned);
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
