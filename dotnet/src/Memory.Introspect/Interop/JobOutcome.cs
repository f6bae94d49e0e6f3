using System.Text;

namespace Memory.Introspect.Interop;

/// <summary>How a job ended. Disposing it releases the job, unless <see cref="TakeJob"/> has handed that on.</summary>
internal sealed class JobOutcome : IDisposable
{
    private readonly Json? _report;
    private readonly List<CaptureWarning> _warnings = new();
    private JobHandle? _job;

    internal JobOutcome(MemoryIntrospectionException error) => Error = error;

    internal JobOutcome(JobHandle job, Json report, CaptureWarning? extraWarning)
    {
        _job = job;
        _report = report;
        Error = ErrorOf(report);
        Pause = TimeSpan.FromMilliseconds(report.Optional("pauseMs")?.AsDouble() ?? 0);
        if (report.Optional("warnings") is { } warnings)
        {
            _warnings.AddRange(warnings.ToList(warning => new CaptureWarning(warning.Text("kind"), warning.Text("message"))));
        }

        if (extraWarning is not null)
        {
            _warnings.Add(extraWarning);
        }
    }

    /// <summary>Null when the job succeeded.</summary>
    internal MemoryIntrospectionException? Error { get; }

    internal TimeSpan Pause { get; }

    internal IReadOnlyList<CaptureWarning> Warnings => _warnings.AsReadOnly();

    /// <summary>The report's result.</summary>
    internal Json Result => _report?.Optional("result") ?? throw new InvalidOperationException("The job has no result.");

    /// <summary>The failure in a job's report, if it has one.</summary>
    internal static MemoryIntrospectionException? ErrorOf(Json report) => report.Optional("error") is { } error
        ? new(error.NamedOrDefault<MemoryIntrospectionErrorKind>("kind"), error.Text("message")) { RuntimeHResult = (uint?)error.Optional("hresult")?.AsInt64() }
        : null;

    /// <summary>The result's form for people.</summary>
    internal string ReadText()
    {
        JobHandle job = _job ?? throw new InvalidOperationException("The job has another owner.");
        byte[] text = new byte[4096];
        int length = 0;
        while ((length += job.Read("text\0"u8, length, text.AsSpan(length))) == text.Length)
        {
            Array.Resize(ref text, 2 * length);
        }

        return Encoding.UTF8.GetString(text, 0, length);
    }

    /// <summary>Hands on the job, for a result whose data stays in native memory.</summary>
    internal JobHandle TakeJob()
    {
        JobHandle job = _job ?? throw new InvalidOperationException("The job has another owner.");
        job.AddMemoryPressure(Result.Optional("nativeBytes")?.AsInt64() ?? 0);
        _job = null;
        return job;
    }

    public void Dispose() => _job?.Dispose();
}
