using System.Diagnostics.CodeAnalysis;

namespace Memory.Introspect.Diagnostics;

/// <summary>How much a dump holds.</summary>
public enum DumpType
{
    /// <summary>The modules, threads and stacks.</summary>
    Normal = 1,

    /// <summary>Those, and the heaps.</summary>
    WithHeap = 2,

    /// <summary>As <see cref="Normal"/>, less personal data.</summary>
    Triage = 3,

    /// <summary>All memory.</summary>
    Full = 4,
}

/// <summary>What to do besides writing a dump.</summary>
[Flags]
[SuppressMessage("Naming", "CA1711", Justification = "The name is that of Microsoft's client.")]
public enum WriteDumpFlags
{
    /// <summary>Nothing.</summary>
    None = 0,

    /// <summary>Log the work on the target's console.</summary>
    LoggingEnabled = 1,

    /// <summary>Log it in detail.</summary>
    VerboseLoggingEnabled = 2,

    /// <summary>Write a crash report in JSON beside the dump.</summary>
    CrashReportEnabled = 4,
}

/// <summary>Which files a runtime writes for <c>perf</c>.</summary>
public enum PerfMapType
{
    /// <summary>Neither.</summary>
    None = 0,

    /// <summary>Both.</summary>
    All = 1,

    /// <summary><c>jit-PID.dump</c>, which also holds the code.</summary>
    JitDump = 2,

    /// <summary><c>perf-PID.map</c>, a list of addresses and names.</summary>
    PerfMap = 3,
}
