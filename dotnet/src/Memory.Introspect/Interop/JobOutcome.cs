using System.Text;
using System.Text.Json;

namespace Memory.Introspect.Interop;

/// <summary>How a job ended. Disposing it releases the job, unless <see cref="TakeJob"/> has handed that on.</summary>
internal sealed class JobOutcome : IDisposable
{
    private readonly JsonDocument? _report;
    private readonly List<CaptureWarning> _warnings = new();
    private JobHandle? _job;

    internal JobOutcome(MemoryIntrospectionException error) => Error = error;

    internal JobOutcome(JobHandle job, JsonDocument report, CaptureWarning? extraWarning)
    {
        _job = job;
        _report = report;
        JsonElement root = report.RootElement;
        Error = ErrorOf(root);
        Pause = TimeSpan.FromMilliseconds(root.Optional("pauseMs")?.GetDouble() ?? 0);
        if (root.Optional("warnings") is { } warnings)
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

    /// <summary>The report's result, which is valid until this outcome is disposed.</summary>
    internal JsonElement Result => _report?.RootElement.Optional("result") ?? throw new InvalidOperationException("The job has no result.");

    /// <summary>The failure in a job's report, if it has one.</summary>
    internal static MemoryIntrospectionException? ErrorOf(JsonElement report) => report.Optional("error") is { } error
        ? new(error.NamedOrDefault<MemoryIntrospectionErrorKind>("kind"), error.Text("message")) { RuntimeHResult = error.Optional("hresult")?.GetUInt32() }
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
        job.AddMemoryPressure(Result.Optional("nativeBytes")?.GetInt64() ?? 0);
        _job = null;
        return job;
    }

    public void Dispose()
    {
        _report?.Dispose();
        _job?.Dispose();
    }
}
