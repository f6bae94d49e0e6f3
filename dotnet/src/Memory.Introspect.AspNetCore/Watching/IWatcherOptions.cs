namespace Memory.Introspect.AspNetCore;

/// <summary>The limits that every watcher has.</summary>
internal interface IWatcherOptions : IRuled
{
    TimeSpan Cooldown { get; }

    int MaxCapturesPerDay { get; }

    long DiskQuotaBytes { get; }

    IEnumerable<(bool Holds, string Rule)> IRuled.Rules() =>
    [
        .. OwnRules(),
        (Cooldown >= TimeSpan.Zero, "Cooldown must not be negative"),
        (MaxCapturesPerDay > 0, "MaxCapturesPerDay must be above zero"),
        (DiskQuotaBytes > 0, "DiskQuotaBytes must be above zero"),
    ];

    (bool Holds, string Rule)[] OwnRules();
}
