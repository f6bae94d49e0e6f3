using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A method of a profile. <see cref="SamplingProfile.Basis"/> says what its counts measure.</summary>
public sealed class SampledMethod
{
    internal SampledMethod(Json method)
    {
        Name = method.Text("name");
        DisplayName = method.Text("displayName");
        Module = method.Text("module");
        SampleCount = method.Number("samples");
        InclusiveSampleCount = method.Number("inclusiveSamples");
        Callers = method.Field("callers").ToList(static call => new SampledCall(call));
        Callees = method.Field("callees").ToList(static call => new SampledCall(call));
    }

    /// <summary>The method's full name, or a label in brackets such as <c>[GC threads]</c>.</summary>
    public string Name { get; }

    /// <summary>Its name as in C#, such as <c>Checkout.PlaceAsync</c>.</summary>
    public string DisplayName { get; }

    /// <summary>The simple name of its assembly, or the file of a native library. Empty for a label.</summary>
    public string Module { get; }

    /// <summary>The weight of the method's own code. It is zero for a method that was seen only as a caller.</summary>
    public long SampleCount { get; }

    /// <summary>The weight of the method and all that it calls. Recursion counts once.</summary>
    public long InclusiveSampleCount { get; }

    /// <summary>The methods that call it, the heaviest first.</summary>
    public IReadOnlyList<SampledCall> Callers { get; }

    /// <summary>The methods that it calls, the heaviest first.</summary>
    public IReadOnlyList<SampledCall> Callees { get; }

    /// <summary>Returns the name and both counts, for a log.</summary>
    public override string ToString() => $"{Name}: {SampleCount:N0} own, {InclusiveSampleCount:N0} inclusive";
}
