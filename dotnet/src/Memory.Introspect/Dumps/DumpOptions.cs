namespace Memory.Introspect;

/// <summary>The settings of one dump.</summary>
public sealed class DumpOptions
{
    /// <summary>Whether the runtime logs its work, on the console of the target.</summary>
    public bool Logging { get; set; }

    /// <summary>Like <see cref="Logging"/>, in more detail.</summary>
    public bool VerboseLogging { get; set; }

    /// <summary>Whether to also write the threads and their stacks as JSON, to <see cref="DumpResult.CrashReportPath"/>.</summary>
    public bool CrashReport { get; set; }

    /// <summary>Whether to write a dump that seems not to fit, as on a disk that compresses.</summary>
    public bool SkipSpaceCheck { get; set; }
}
