namespace Memory.Introspect.Testing;

/// <summary>Takes a snapshot after each round of calls, and asks what grew from each to the next.</summary>
internal sealed class GrowthCheck
{
    private const int CallsPerLeakedObject = 10;

    // Above what a process gains by itself, and above the summary that each round adds to this check.
    private const int FewestObjectsPerRound = 5;

    private static readonly SemaphoreSlim Turn = new(1);
    private static readonly AsyncLocal<GrowthCheck?> Enclosing = new();

    private readonly int _warmUpCalls;
    private readonly int _rounds;
    private readonly int _callsPerRound;
    private readonly string? _directory;
    private readonly Dictionary<string, string> _reasonsById;
    private readonly List<HeapSummary> _earlier = [];
    private volatile bool _hasEnded;

    internal GrowthCheck(GrowthCheckOptions options)
    {
        _warmUpCalls = AtLeast(0, options.WarmUpCalls, nameof(options.WarmUpCalls));
        _rounds = AtLeast(2, options.Rounds, nameof(options.Rounds));
        _callsPerRound = AtLeast(2 * FewestObjectsPerRound, options.CallsPerRound, nameof(options.CallsPerRound));
        _directory = options.Directory;
        _reasonsById = new(options.ReasonsById);
    }

    // No ConfigureAwait: every call runs in the caller's context, as code with thread affinity needs.
    internal async Task RunAsync(Func<Task> operation, CancellationToken cancellationToken)
    {
        if (Enclosing.Value is { _hasEnded: false })
        {
            throw new InvalidOperationException("NoGrowthAsync cannot run inside the operation of another, since they take turns.");
        }

        Enclosing.Value = this;
        await Turn.WaitAsync(cancellationToken);
        try
        {
            for (int round = 0; round <= _rounds; round++)
            {
                for (int call = round == 0 ? _warmUpCalls : _callsPerRound; call > 0; call--)
                {
                    cancellationToken.ThrowIfCancellationRequested();
                    await operation();
                }

                await OwnHeap.OnNewThread(() => OwnHeap.InTurn(() => Inspect(cancellationToken), cancellationToken));
            }

            // What the operation captures may be the holder, and optimized code would drop it before the last snapshot.
            GC.KeepAlive(operation);
        }
        finally
        {
            _hasEnded = true;
            _earlier.ForEach(summary => summary.Dispose());
            Turn.Release();
        }
    }

    private static int AtLeast(int least, int value, string name) =>
        value >= least ? value : throw new ArgumentOutOfRangeException(name, value, $"{name} must be at least {least}.");

    /// <summary>A static that is near, or else the last steps: a far root says little.</summary>
    private static string HolderOf(IReadOnlyList<string> path) => path.Count <= 4 && path[0].StartsWith("static ", StringComparison.Ordinal)
        ? path[0]
        : string.Join(" -> ", path.SkipLast(1).TakeLast(2)).Replace("singleton ", "", StringComparison.Ordinal);

    private void Inspect(CancellationToken cancellationToken)
    {
        using MemoryGraph graph = OwnHeap.Capture(cancellationToken);
        if (_earlier.Count < _rounds)
        {
            _earlier.Add(graph.Summarize(cancellationToken));
            return;
        }

        int objects = checked(_rounds * Math.Max(_callsPerRound / CallsPerLeakedObject, FewestObjectsPerRound));
        long smallestObject = 3 * IntPtr.Size;
        var options = new LeakOptions { MinGrowthObjects = objects, MinGrowthBytes = objects * smallestObject, IgnoredIds = _reasonsById.Keys };
        LeakReport report = graph.FindLeakSuspects(_earlier, options, cancellationToken);
        // Only more rounds would tell these from a leak.
        List<LeakSuspect> suspects = [.. report, .. report.Notes.Where(note => note.NoteKind is "slowing" or "filling" or "resized")];
        if (suspects.Count > 0)
        {
            throw Describe(suspects).Save(graph, _directory, _earlier, options);
        }
    }

    private Failure Describe(List<LeakSuspect> suspects)
    {
        double calls = (double)_rounds * _callsPerRound;
        var failure = new Failure();
        failure.Line($"The heap grew in each of {_rounds} rounds of {_callsPerRound:N0} calls.");
        foreach (LeakSuspect suspect in suspects)
        {
            failure.Line($"  +{suspect.CountDelta / calls:N1} {suspect.DisplayName}, +{suspect.BytesDelta / calls:N0} B a call, held by {HolderOf(suspect.Path)} (id {suspect.Id})");
            failure.Path(suspect.Path, suspect.Advice);
            foreach (IReadOnlyList<string> path in suspect.AlsoHeldBy)
            {
                failure.Path(path, null, "also held by ");
            }

            if (suspect.Detail is { } detail)
            {
                failure.Line($"    {detail}");
            }
        }

        foreach ((string id, string reason) in _reasonsById)
        {
            failure.Line($"Ignoring {id}: {reason}");
        }

        failure.Line($"If this is a cache that levels off, raise WarmUpCalls or Ignore its id. Tests that run in parallel count too.");
        return failure;
    }
}
