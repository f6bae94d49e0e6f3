using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Where a process spent its time, by method.</summary>
/// <remarks>The ranking is in managed memory, and the trace behind it is native. It never changes, and any number of threads may read it.</remarks>
public sealed class SamplingProfile : IDisposable
{
    private readonly JobHandle _job;
    private readonly View _view;
    private SamplingProfile? _wallTime;
    private SamplingProfile? _allocations;
    private SamplingProfile? _justMyCode;

    private SamplingProfile(JobHandle job, View view, JobOutcome report, IReadOnlyList<CaptureWarning> warnings)
    {
        _job = job;
        _view = view;
        Json result = report.Result;
        Basis = Enum.Parse<SamplingBasis>(result.Text("basis"), ignoreCase: true);
        TotalSampleCount = result.Number("samples");
        Duration = TimeSpan.FromMilliseconds(result.Number("durationMs"));
        EventsLost = result.Number("eventsLost");
        TopMethods = result.Field("methods").ToList(static method => new SampledMethod(method));
        Modules = result.Field("modules").ToList(static module => new SampledModule(module));
        BrokenStackShare = result.Optional("brokenStackShare")?.AsDouble();
        Warnings = warnings;
    }

    /// <summary>Every method that is on a stack, by <see cref="SampledMethod.SampleCount"/>, the highest first.</summary>
    public IReadOnlyList<SampledMethod> TopMethods { get; }

    /// <summary>The totals of each assembly and native library, the highest first.</summary>
    public IReadOnlyList<SampledModule> Modules { get; }

    /// <summary>From <see cref="CpuSampler.Timer"/>: the share of the samples, from 0 to 1, whose outer callers could not be found. Else null.</summary>
    public double? BrokenStackShare { get; }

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

    /// <summary>The same trace ranked by wall time, waits included. A view is made on first use. Disposing any view frees the trace of all.</summary>
    /// <exception cref="ObjectDisposedException">The profile was disposed before the first use.</exception>
    /// <exception cref="MemoryIntrospectionException">It is a timer's profile, which has no waits.</exception>
    public SamplingProfile WallTime => _view.Wall ? this : _wallTime ??= Rank(_job, _view with { Wall = true, Allocations = false }, Warnings);

    /// <summary>The view by allocated bytes, for a trace that was recorded with allocation samples.</summary>
    /// <exception cref="ObjectDisposedException">The profile was disposed before the first use.</exception>
    public SamplingProfile Allocations => _view.Allocations ? this : _allocations ??= Rank(_job, _view with { Wall = false, Allocations = true }, Warnings);

    /// <summary>This view without the framework's frames and native ones. Their weight goes to the nearest caller of your own.</summary>
    /// <exception cref="ObjectDisposedException">The profile was disposed before the first use.</exception>
    public SamplingProfile JustMyCode => _view.JustMyCode ? this : _justMyCode ??= Rank(_job, _view with { JustMyCode = true }, Warnings);

    internal JobHandle Job => _job;

    /// <summary>Whether the trace's bytes are still there, to be saved or narrowed.</summary>
    internal bool IsKept => !Warnings.Any(static warning => warning.Kind == "notKept");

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

    /// <summary>This view by source line, the heaviest first. It reads the PDB of each assembly that is still at its path, and of the same build.</summary>
    /// <param name="cancellationToken">Ends the work with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="ObjectDisposedException">The profile has been disposed.</exception>
    public IReadOnlyList<SampledLine> FindHotLines(CancellationToken cancellationToken = default)
    {
        _job.ThrowIfDisposed();
        var request = new Request("reportProfile", writer =>
        {
            _view.Write(writer);
            writer.WriteString("by", "line");
        }, _job);
        return Jobs.Run(request, static report => report.Result.Field("lines").ToList(static line => new SampledLine(line)), cancellationToken);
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
            _view.Write(writer);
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
            return Rank(job, new View(excludedModules), trace.Warnings);
        }
        catch
        {
            job.Dispose();
            throw;
        }
    }

    /// <summary>The last moments of a timer's profile. It cannot be saved as a trace.</summary>
    internal SamplingProfile Last(TimeSpan time, CancellationToken cancellationToken)
    {
        var request = new Request("narrowTrace", writer => writer.WriteNumber("durationMs", (long)time.TotalMilliseconds), _job);
        return Jobs.Run(request, outcome => Of(outcome, _view.ExcludedModules), cancellationToken);
    }

    private static SamplingProfile Rank(JobHandle job, View view, IReadOnlyList<CaptureWarning> warnings)
    {
        job.ThrowIfDisposed();
        return Jobs.Run(new Request("reportProfile", view.Write, job), report => new SamplingProfile(job, view, report, warnings));
    }

    private string MakePage(string? path, string? title, CancellationToken cancellationToken)
    {
        _job.ThrowIfDisposed();
        var request = new Request("saveProfilePage", writer =>
        {
            _view.Write(writer);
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

    private readonly record struct View(IReadOnlyList<string>? ExcludedModules, bool Wall = false, bool Allocations = false, bool JustMyCode = false)
    {
        public void Write(Request writer)
        {
            writer.WriteBoolean("wall", Wall);
            writer.WriteBoolean("allocations", Allocations);
            writer.WriteBoolean("justMyCode", JustMyCode);
            if (ExcludedModules is not null)
            {
                writer.WriteStrings("excludedModules", ExcludedModules);
            }
        }
    }
}
