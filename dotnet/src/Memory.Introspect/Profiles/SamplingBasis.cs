namespace Memory.Introspect;

/// <summary>What the counts of a profile measure.</summary>
public enum SamplingBasis
{
    /// <summary>Milliseconds of CPU time, by the operating system's clock for each thread.</summary>
    Cpu = 0,

    /// <summary>Samples that look like work. The trace has no CPU readings, as in another tool's file.</summary>
    Estimate = 1,

    /// <summary>Every sample of every thread, waits included.</summary>
    Wall = 2,

    /// <summary>Bytes, estimated from the runtime's allocation samples.</summary>
    AllocatedBytes = 3,
}
