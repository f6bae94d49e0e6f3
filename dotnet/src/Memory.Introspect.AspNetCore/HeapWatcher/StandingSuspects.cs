using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>The suspects that fail the health check, and whether the readings still show their growth.</summary>
internal sealed class StandingSuspects(TimeSpan slice, WatcherMonitor monitor, ILogger logger)
{
    private const int FlatSlices = 3;

    /// <summary>An idle app makes some garbage too, and may not collect it for hours.</summary>
    private const double IdleGainBytes = 1 << 20;

    private readonly Floors _floors = new(slice, FlatSlices);

    /// <summary>A quarter of what they gained in as long as a slice.</summary>
    private double _leastGain;

    public bool Exist => monitor.Suspects.Count > 0;

    /// <summary>Garbage alone can make it seem so.</summary>
    public bool MayHaveStopped => Exist && _floors.Ended is [.., var before, var last] && last - before < _leastGain;

    public bool IsHeapFlat => Exist && _floors.Ended.Count == FlatSlices && _floors.Ended.Max() - _floors.Ended.Min() < _leastGain;

    public void NoteReading(MemoryUsageResult reading, TimeSpan now) => _floors.Note(reading.GcHeapBytes, now);

    /// <summary>They grew from <paramref name="since"/> until <paramref name="now"/>.</summary>
    public void Replace(IReadOnlyList<LeakSuspect> suspects, TimeSpan since, TimeSpan now)
    {
        monitor.SuspectsFound(suspects);
        _leastGain = Math.Max(IdleGainBytes, suspects.Sum(it => it.BytesDelta ?? 0) * (slice / (now - since)) / 4);
        _floors.Restart(now);
    }

    public void KeepOnly(IEnumerable<LeakSuspect> growing)
    {
        // A survey can reach a suspect's objects through another holder, and so give them another id.
        IReadOnlyList<LeakSuspect> standing = monitor.Suspects;
        bool MayBe(LeakSuspect grown, LeakSuspect suspect) => grown.Id == suspect.Id || (grown.TypeName == suspect.TypeName && standing.All(it => it.Id != grown.Id));
        ILookup<bool, LeakSuspect> byGrowth = standing.ToLookup(suspect => growing.Any(it => MayBe(it, suspect)));
        monitor.SuspectsFound([.. byGrowth[true]]);
        foreach (LeakSuspect lapsed in byGrowth[false].Take(HeapLog.MostLines))
        {
            logger.SuspectLapsed(HeapLog.Short(lapsed.DisplayName), lapsed.Id);
        }
    }
}
