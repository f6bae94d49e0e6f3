namespace Memory.Introspect.AspNetCore;

/// <summary>The cooldown and the daily limit. A watcher stores the starts, so that an app that keeps restarting is not captured each time.</summary>
internal sealed class CaptureAllowance(IWatcherOptions options)
{
    private List<DateTimeOffset> _starts = [];

    public IReadOnlyList<DateTimeOffset> Starts => _starts;

    private static TimeSpan Day => TimeSpan.FromDays(1);

    public void Add(IEnumerable<DateTimeOffset> starts) => _starts.AddRange(starts);

    public bool IsSpent(DateTimeOffset now) => _starts.Count(start => now - start < Day) >= options.MaxCapturesPerDay;

    /// <summary>Null if a capture may begin. <paramref name="retryAfter"/> replaces the cooldown.</summary>
    public string? ReasonToWait(DateTimeOffset now, TimeSpan? retryAfter = null)
    {
        // A clock that was set back must not silence the watcher until it catches up.
        _starts = [.. _starts.Where(start => now - start < Day || now - start < options.Cooldown).Select(start => start > now ? now : start)];
        TimeSpan cooldown = retryAfter ?? options.Cooldown;
        return IsSpent(now) ? $"the limit of {options.MaxCapturesPerDay} captures a day is reached"
            : _starts.Exists(start => now - start < cooldown) ? $"the cooldown of {cooldown} has not passed"
            : null;
    }
}
