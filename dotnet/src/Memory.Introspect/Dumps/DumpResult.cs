using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of a dump. Without <see cref="CaptureResult.Success"/>, a file that was at <see cref="Path"/> is unchanged.</summary>
public sealed class DumpResult : CaptureResult
{
    internal DumpResult(JobOutcome outcome, string path)
        : base(outcome)
    {
        Path = path;
        Pause = outcome.Pause;
        if (Success)
        {
            Bytes = outcome.Result.Number("bytes");
            CrashReportPath = outcome.Result.Optional("crashReportPath")?.AsText();
        }
    }

    /// <summary>The full path that the dump was asked for at.</summary>
    public string Path { get; }

    /// <summary>The size of the dump in bytes, or zero if there is none.</summary>
    public long Bytes { get; }

    /// <summary>The full path of the crash report, or null if none was written.</summary>
    public string? CrashReportPath { get; }

    /// <summary>How long the dump paused the target. A failed dump may have paused it too.</summary>
    public TimeSpan Pause { get; }

    /// <inheritdoc cref="ToInt32"/>
    /// <param name="result">The result to convert.</param>
    public static implicit operator int(DumpResult result) => result?.ToInt32() ?? -1;

    /// <summary>Returns an exit code: 0 on success, and -1 otherwise.</summary>
    public int ToInt32() => Success ? 0 : -1;
}
