namespace Memory.Introspect.Testing;

/// <summary>Settings for <see cref="LeakAssert.NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>.</summary>
public sealed class GrowthCheckOptions : LeakCheckOptions
{
    private readonly Dictionary<string, string> _reasonsById = new(StringComparer.OrdinalIgnoreCase);

    /// <summary>The calls before the first capture, in which caches and pools may fill. The default is 100.</summary>
    public int WarmUpCalls { get; set; } = 100;

    /// <summary>The first rounds, each with a capture after it. The check passes if nothing grows through them. At least 2; the default is 3.</summary>
    public int Rounds { get; set; } = 3;

    /// <summary>The calls in each of <see cref="Rounds"/>. At least 10; the default is 100.</summary>
    public int CallsPerRound { get; set; } = 100;

    /// <summary>
    /// The most rounds that follow while something still grows, to let a cache fill. Each has as many calls as all before it.
    /// The default is 3, which makes up to eight times the calls.
    /// </summary>
    public int ExtraRounds { get; set; } = 3;

    /// <summary>The native memory that a call may leave behind, on average. With the default, null, native memory is not looked at.</summary>
    public long? MaxNativeBytesPerCall { get; set; }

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
