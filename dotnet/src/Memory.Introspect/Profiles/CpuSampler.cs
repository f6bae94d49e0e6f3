namespace Memory.Introspect;

/// <summary>What takes the samples of a CPU profile.</summary>
public enum CpuSampler
{
    /// <summary>The runtime's own. It works everywhere and also shows waits, but it slows the app and cannot see a short method.</summary>
    Runtime = 0,

    /// <summary>
    /// A timer on each thread's CPU clock, on Linux. It costs little, and sees every method and native code.
    /// It wraps one of the runtime's signal handlers, for the rest of the process's life.
    /// </summary>
    Timer = 1,
}
