using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Where a process spent its time, by method.</summary>
/// <remarks>The ranking is in managed memory, and the trace behind it is native. It never changes, and any number of threads may read it.</remarks>
public sealed class SamplingProfile : IDisposable
{
    private readonly JobHandle _job;
    private readonly IReadOnlyList<string>? _excludedModules;
    private SamplingProfile? _wallTime;

    private SamplingProfile(JobHandle job, IReadOnlyList<string>? excludedModules, JobOutcome report, IReadOnlyList<CaptureWarning> warnings)
    {
        _job = job;
        _excludedModules = excludedModules;
        Json result = report.Result;
        Basis = Enum.Parse<SamplingBasis>(result.Text("basis"), ignoreCase: true);
        TotalSampleCount = result.Number("samples");
        Duration = TimeSpan.FromMilliseconds(result.Number("durationMs"));
        EventsLost = result.Number("eventsLost");
        TopMethods = result.Field("methods").ToList(static method => new SampledMethod(method));
        Warnings = warnings;
    }

    /// <summary>Every method that is on a stack, by <see cref="SampledMethod.SampleCount"/>, the highest first.</summary>
    public IReadOnlyList<SampledMethod> TopMethods { get; }

    /// <summary>What the counts measure.</summary>
    public SamplingBasis Basis { get; }

    /// <summary>The sum of every method's <see cref="SampledMethod.SampleCount"/>.</summary>
    public long TotalSampleCount { get; }

    /// <summary>The time that the trace covers.</summary>
    public TimeSpan Duration { get; }

    /// <summary>The number of events that the runtime dropped. Unless it is zero, the counts are too low.</summary>
    public long EventsLost { get; }

    /// <summary>What limits how far this profile can be trusted. Usually empty.</summary>
    public IReadOnlyList<CaptureWarning> Warnings { get; }

    /// <summary>The same trace ranked by wall time, waits included. It is made on first use. Disposing either view frees the trace of both.</summary>
    /// <exception cref="ObjectDisposedException">The profile was disposed before the first use.</exception>
    public SamplingProfile WallTime => Basis is SamplingBasis.Wall ? this : _wallTime ??= Rank(_job, _excludedModules, wall: true, Warnings);

    internal JobHandle Job => _job;

    /// <summary>Reads the CPU samples of a <c>.nettrace</c> file. A trace with none has no methods.</summary>
    /// <param name="path">The file. A relative path starts at the current directory.</param>
    /// <param name="excludedModules">As <see cref="MemoryIntrospectorOptions.SamplingExcludedModules"/>.</param>
    /// <param name="memoryBudgetInMB">As <see cref="MemoryIntrospectorOptions.MemoryBudgetInMB"/>.</param>
    /// <param name="cancellationToken">Ends the reading with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be read, or is damaged.</exception>
    public static SamplingProfile Load(string path, IEnumerable<string>? excludedModules = null, int? memoryBudgetInMB = null, CancellationToken cancellationToken = default)
    {
        string[]? excluded = Arguments.CopyOfNames(excludedModules, nameof(excludedModules));
        return Jobs.Run(Request.ToLoad("loadTrace", path, memoryBudgetInMB), outcome => Of(outcome, excluded), cancellationToken);
    }

    /// <summary>Writes the trace as a <c>.nettrace</c> file, with its CPU readings. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, the trace was not kept (see <see cref="Warnings"/>), or it came from <see cref="Load"/>.</exception>
    /// <exception cref="ObjectDisposedException">The profile has been disposed.</exception>
    public void SaveToDisk(string path) => Write("saveTrace", path, null);

    /// <summary>Writes this view's stacks for another viewer. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <param name="format">What to write, whatever the file's extension.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written, or there are no samples.</exception>
    /// <exception cref="ObjectDisposedException">The profile has been disposed.</exception>
    public void Export(string path, ProfileFormat format)
    {
        if (!Enum.IsDefined(format))
        {
            throw Arguments.OutOfRange(nameof(format), format, "is not a known format");
        }

        Write("exportProfile", path, writer =>
        {
            writer.WriteString("format", format.ToString().ToLowerInvariant());
            WriteView(writer, _excludedModules, Basis is SamplingBasis.Wall);
        });
    }

    /// <summary>Writes this view as one self-contained page with a flame graph. An existing file is replaced only once the new one is whole.</summary>
    /// <param name="path">The file, in a folder that exists. A relative path starts at the current directory.</param>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the work with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">The profile has been disposed.</exception>
    public void SaveHtml(string path, string? title = null, CancellationToken cancellationToken = default) => _ = MakePage(Arguments.FullPath(path), title, cancellationToken);

    /// <summary>Returns the page that <see cref="SaveHtml"/> writes.</summary>
    /// <param name="title">The page's heading.</param>
    /// <param name="cancellationToken">Ends the work with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="ObjectDisposedException">The profile has been disposed.</exception>
    public string ToHtml(string? title = null, CancellationToken cancellationToken = default) => MakePage(null, title, cancellationToken);

    /// <summary>Frees the trace. The ranking stays readable, but can no longer be saved or exported.</summary>
    public void Dispose() => _job.Dispose();

    /// <summary>Takes over the job of a trace.</summary>
    internal static SamplingProfile Of(JobOutcome trace, IReadOnlyList<string>? excludedModules)
    {
        JobHandle job = trace.TakeJob();
        try
        {
            return Rank(job, excludedModules, wall: false, trace.Warnings);
        }
        catch
        {
            job.Dispose();
            throw;
        }
    }

    private static SamplingProfile Rank(JobHandle job, IReadOnlyList<string>? excludedModules, bool wall, IReadOnlyList<CaptureWarning> warnings)
    {
        job.ThrowIfDisposed();
        var request = new Request("reportProfile", writer => WriteView(writer, excludedModules, wall), job);
        return Jobs.Run(request, report => new SamplingProfile(job, excludedModules, report, warnings));
    }

    private static void WriteView(Request writer, IReadOnlyList<string>? excludedModules, bool wall)
    {
        writer.WriteBoolean("wall", wall);
        if (excludedModules is not null)
        {
            writer.WriteStrings("excludedModules", excludedModules);
        }
    }

    private string MakePage(string? path, string? title, CancellationToken cancellationToken)
    {
        _job.ThrowIfDisposed();
        var request = new Request("saveProfilePage", writer =>
        {
            WriteView(writer, _excludedModules, Basis is SamplingBasis.Wall);
            writer.WriteOptional("path", path);
            writer.WriteOptional("title", title);
        }, _job);
        return Jobs.Run(request, outcome => outcome.ReadText(), cancellationToken);
    }

    private void Write(string name, string path, Action<Request>? writeFields)
    {
        string fullPath = Arguments.FullPath(path);
        _job.ThrowIfDisposed();
        var request = new Request(name, writer =>
        {
            writer.WriteString("path", fullPath);
            writeFields?.Invoke(writer);
        }, _job);
        _ = Jobs.Run(request, outcome => outcome.Result.Number("bytes"));
    }
}
