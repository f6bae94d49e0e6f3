using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>An assembly or a native library of a profile.</summary>
public sealed class SampledModule
{
    internal SampledModule(Json module) =>
        (Name, SampleCount, InclusiveSampleCount) = (module.Text("name"), module.Number("samples"), module.Number("inclusiveSamples"));

    /// <summary>As <see cref="SampledMethod.Module"/>, or a label in brackets.</summary>
    public string Name { get; }

    /// <summary>The weight of its own code.</summary>
    public long SampleCount { get; }

    /// <summary>The weight of the stacks that it is on.</summary>
    public long InclusiveSampleCount { get; }

    /// <summary>Returns the name and both counts, for a log.</summary>
    public override string ToString() => $"{Name}: {SampleCount:N0} own, {InclusiveSampleCount:N0} inclusive";
}
