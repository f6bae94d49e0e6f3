namespace Memory.Introspect;

/// <summary>How a <see cref="ProcessCheck"/> came out.</summary>
public enum ProcessCheckStatus
{
    /// <summary>The check could not be made: another has failed, or the system does not tell.</summary>
    Skipped,

    /// <summary>Nothing is wrong.</summary>
    Passed,

    /// <summary>Some captures are limited, and the rest work.</summary>
    Note,

    /// <summary>No capture can work.</summary>
    Failed,
}
