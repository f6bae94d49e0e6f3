using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A direct caller or callee of a <see cref="SampledMethod"/>.</summary>
public sealed class SampledCall
{
    internal SampledCall(Json call)
    {
        Name = call.Text("name");
        DisplayName = call.Text("displayName");
        SampleCount = call.Number("samples");
    }

    /// <summary>The <see cref="SampledMethod.Name"/> of the other method.</summary>
    public string Name { get; }

    /// <inheritdoc cref="SampledMethod.DisplayName"/>
    public string DisplayName { get; }

    /// <summary>The weight of the stacks that hold this call.</summary>
    public long SampleCount { get; }

    /// <summary>Returns the name and the count, for a log.</summary>
    public override string ToString() => $"{Name}: {SampleCount:N0}";
}
