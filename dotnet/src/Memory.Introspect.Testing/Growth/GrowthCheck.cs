namespace Memory.Introspect.Testing;

/// <summary>Captures the heap after each round of calls, and goes on with longer rounds for as long as something grows.</summary>
internal sealed class GrowthCheck
{
    private const int FewestCallsPerRound = 10;

    /// <summary>A leak gains a byte a call, and this much in all.</summary>
    private const int LeastBytes = 256;

    /// <summary>A container that gains fewer items is judged by its bytes alone.</summary>
    private const int CallsPerItem = 10, LeastItems = 10;

    private static readonly SemaphoreSlim Turn = new(1);
    private static readonly AsyncLocal<GrowthCheck?> Enclosing = new();

    private readonly int _warmUpCalls;
    private readonly int _rounds;
    private readonly int _extraRounds;
    private readonly int _callsPerRound;
    private readonly long? _nativeLimit;
    private readonly Dictionary<string, string> _reasonsById;
    private readonly Caller _caller;
    private readonly List<Reading> _readings = [];

    private long _calls;
    private long _nativeAtRoundsStart;
    private volatile bool _hasEnded;

    internal GrowthCheck(GrowthCheckOptions options, Caller caller)
    {
        _warmUpCalls = AtLeast(0, options.WarmUpCalls, nameof(options.WarmUpCalls));
        _rounds = AtLeast(2, options.Rounds, nameof(options.Rounds));
        _extraRounds = AtLeast(0, options.ExtraRounds, nameof(options.ExtraRounds));
        _callsPerRound = AtLeast(FewestCallsPerRound, options.CallsPerRound, nameof(options.CallsPerRound));
        _nativeLimit = options.MaxNativeBytesPerCall is { } limit ? AtLeast(0, limit, nameof(options.MaxNativeBytesPerCall)) : null;
        _reasonsById = new(options.ReasonsById, StringComparer.OrdinalIgnoreCase);
        _caller = caller;
    }

    private CancellationToken CancellationToken => _caller.CancellationToken;

    // No ConfigureAwait: every call runs in the caller's context, as code with thread affinity needs.
    internal async Task RunAsync(Func<Task> operation)
    {
        if (Enclosing.Value is { _hasEnded: false })
        {
            throw new InvalidOperationException("A growth check cannot run inside the operation of another, since they take turns.");
        }

        Enclosing.Value = this;
        await _caller.WaitFor(Turn.WaitAsync(CancellationToken));
        try
        {
            for (int round = 0; ; round++)
            {
                // An extra round is as long as all before it, so that even a collection with no known count has to double in it.
                for (long end = _calls + (round == 0 ? _warmUpCalls : round <= _rounds ? _callsPerRound : _calls); _calls < end; _calls++)
                {
                    CancellationToken.ThrowIfCancellationRequested();
                    await operation();
                }

                if (await _caller.OnNewThread(() => OwnHeap.InTurn(() => Passes(round), CancellationToken)))
                {
                    break;
                }
            }

            // What the operation captures may be the holder, and optimized code would drop it before the last capture.
            GC.KeepAlive(operation);
        }
        finally
        {
            _hasEnded = true;
            _readings.ForEach(reading => reading.Heap?.Dispose());
            Turn.Release();
        }
    }

    private static T AtLeast<T>(T least, T value, string name)
        where T : IComparable<T> =>
        value.CompareTo(least) >= 0 ? value : throw new ArgumentOutOfRangeException(name, value, $"{name} must be at least {least}.");

    /// <summary>False where another round is needed.</summary>
    private bool Passes(int round)
    {
        OwnHeap.Settle();

        // Native memory counts only within the rounds, as the captures between them take some too.
        long native = round == 0 ? 0 : _readings[^1].NativeBytes + NativeBytes() - _nativeAtRoundsStart;
        var reading = new Reading(_calls, Resources.Threads(), Resources.Descriptors(), native);
        using (MemoryGraph graph = OwnHeap.Capture(CollectionLayouts.Json, CancellationToken))
        {
            if (round >= _rounds && !Comparisons(round).Any(series => IsGrowing(graph, series, reading, round)))
            {
                return true;
            }

            _readings.Add(reading with { Heap = graph.Summarize(CancellationToken) });
        }

        _nativeAtRoundsStart = NativeBytes();
        return false;
    }

    /// <summary>What an earlier test or thread left may be freed only after the first capture, and hide a leak. So the second series is without it.</summary>
    private IEnumerable<Reading[]> Comparisons(int round)
    {
        Reading[] all = [.. _readings];
        Reading[][] both = round > _rounds ? [[all[0], all[^1]], all[^2..]] : [all, all[1..]];
        return both.Where(series => series.Length > 1);
    }

    private long NativeBytes() => _nativeLimit is null ? 0 : Resources.NativeBytes();

    /// <summary>Throws where something grows and no more rounds may follow.</summary>
    private bool IsGrowing(MemoryGraph graph, Reading[] readings, Reading latest, int round)
    {
        long[] Series(Func<Reading, long> figure) => [.. readings.Append(latest).Select(figure)];

        // The first rounds are judged together, and an extra one by itself.
        Reading since = readings[round > _rounds ? ^1 : 0];
        (long calls, long judged) = (_calls - readings[0].Calls, _calls - since.Calls);
        HeapSummary[] earlier = [.. readings.Select(reading => reading.Heap!)];
        var options = new LeakOptions { MinGrowthObjects = (int)Math.Max(LeastItems, calls / CallsPerItem), MinGrowthBytes = Math.Max(LeastBytes, calls), IgnoredIds = _reasonsById.Keys };
        LeakReport report = graph.FindLeakSuspects(earlier, options, CancellationToken);
        Growth? OfCount(string id, Func<Reading, long> count) => _reasonsById.ContainsKey(id) ? null : Growth.OfCount(id, Series(count), calls);
        Growth? native = _nativeLimit is { } limit ? Growth.OfNative(Series(it => it.NativeBytes), since.NativeBytes, judged, limit) : null;
        List<Growth> growing = [.. report.Concat(report.Notes).Select(suspect => Growth.Of(suspect, calls, judged))
            .Concat([OfCount("threads", it => it.Threads), OfCount("descriptors", it => it.Descriptors), native]).OfType<Growth>()];
        if (growing.Count == 0 || (round < _rounds + _extraRounds && !growing.Exists(growth => growth.IsLarge)))
        {
            return growing.Count > 0;
        }

        List<Growth> leaks = growing.FindAll(growth => growth == native || (!growth.IsDoubtful && growth.KeepsItsPace(Series(it => it.Calls))));
        var failure = new Failure(_caller);
        if (leaks.Count == 0)
        {
            failure.Line($"After {calls:N0} calls this still grows, but not in step with them:");
            growing.ForEach(growth => growth.Describe(failure));
            failure.Line($"If it levels off, raise WarmUpCalls or ExtraRounds, or Ignore its id.");
            throw new InconclusiveLeakCheckException(failure.Text);
        }

        failure.Line($"Memory kept growing through {calls:N0} calls.");
        leaks.ForEach(growth => growth.Describe(failure));
        foreach ((string id, string reason) in _reasonsById)
        {
            failure.Line($"Ignoring {id}: {reason}");
        }

        failure.Line($"If this is a cache that levels off later, raise WarmUpCalls or Ignore its id. Tests that run in parallel count too.");

        // A file should have the true sizes of arrays.
        throw failure.SaveNewCapture((path, title) => graph.SaveHtml(path, earlier, options, title));
    }

    private sealed record Reading(long Calls, long Threads, long Descriptors, long NativeBytes, HeapSummary? Heap = null);
}
