namespace Memory.Introspect.Testing;

/// <summary>Settings for <see cref="LeakAssert.AllocatesAtMostAsync(long, Func{Task}, AllocationCheckOptions?, CancellationToken)"/>.</summary>
public sealed class AllocationCheckOptions
{
    /// <summary>Calls that come first and are not counted, so that statics, caches and pools are filled. The default is none.</summary>
    public int WarmUpCalls { get; set; }

    /// <summary>Whether a body that is over its limit may run again, for up to two seconds, so that the failure names types and lines. The default is true.</summary>
    public bool AllowRerun { get; set; } = true;
}
