namespace Memory.Introspect.Testing;

/// <summary>Settings for <see cref="LeakAssert.NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>.</summary>
public sealed class GrowthCheckOptions : LeakCheckOptions
{
    private readonly Dictionary<string, string> _reasonsById = [];

    /// <summary>The calls before the first snapshot, in which caches and pools may fill. The default is 100.</summary>
    public int WarmUpCalls { get; set; } = 100;

    /// <summary>The rounds, each with a snapshot after it. A leak grows in all of them. At least 2; the default is 3.</summary>
    public int Rounds { get; set; } = 3;

    /// <summary>The calls in each round. At least 10; the default is 100.</summary>
    public int CallsPerRound { get; set; } = 100;

    internal IReadOnlyDictionary<string, string> ReasonsById => _reasonsById;

    /// <summary>Accepts the growth of one suspect.</summary>
    /// <param name="id">The id in the message of a failed check.</param>
    /// <param name="reason">Why it is no leak. Later failures repeat it.</param>
    /// <returns>These options.</returns>
    /// <exception cref="ArgumentException">The id or the reason is blank.</exception>
    public GrowthCheckOptions Ignore(string id, string reason)
    {
        if (string.IsNullOrWhiteSpace(id) || string.IsNullOrWhiteSpace(reason))
        {
            throw new ArgumentException("Give the suspect's id, and the reason why it may grow.", string.IsNullOrWhiteSpace(id) ? nameof(id) : nameof(reason));
        }

        _reasonsById[id.Trim()] = reason;
        return this;
    }
}
