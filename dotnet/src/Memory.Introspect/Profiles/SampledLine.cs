using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A source line of a profile, with what it calls that has no lines of its own.</summary>
public sealed class SampledLine
{
    internal SampledLine(Json line) =>
        (File, Line, Method, SampleCount) = (line.Text("file"), (int)line.Number("line"), line.Text("displayName"), line.Number("samples"));

    /// <summary>The path that the PDB has.</summary>
    public string File { get; }

    /// <summary>The line's number, from 1.</summary>
    public int Line { get; }

    /// <summary>The <see cref="SampledMethod.DisplayName"/> of its method.</summary>
    public string Method { get; }

    /// <summary>The weight of the stacks whose innermost known line this is.</summary>
    public long SampleCount { get; }

    /// <summary>Returns the place and the count, for a log.</summary>
    public override string ToString() => $"{File}:{Line} in {Method}: {SampleCount:N0}";
}
