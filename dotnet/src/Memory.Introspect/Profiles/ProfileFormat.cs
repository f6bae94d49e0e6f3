namespace Memory.Introspect;

/// <summary>A file format that other profile viewers read.</summary>
public enum ProfileFormat
{
    /// <summary>speedscope's JSON.</summary>
    Speedscope = 0,

    /// <summary>The JSON trace events that Perfetto and Chromium read.</summary>
    Chromium = 1,

    /// <summary>pprof's gzipped protocol buffer.</summary>
    Pprof = 2,

    /// <summary>Text with one stack on each line, for flame graph tools.</summary>
    Folded = 3,
}
