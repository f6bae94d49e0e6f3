using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryIntrospector
{
    /// <summary>Writes a dump of a process. All of its threads are paused meanwhile.</summary>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="targetPath">The file, taken literally and relative to this process's current directory. The target must be able to write to its folder.</param>
    /// <param name="type">How much the dump holds.</param>
    /// <param name="ct">Discards the dump and ends with <see cref="CaptureResult.Cancelled"/>. It does not shorten the pause.</param>
    /// <returns>A whole dump, or the reason why there is none. The task completes without the thread pool.</returns>
    /// <exception cref="ArgumentException">The process id is not positive, the path is null or empty, or the type is unknown.</exception>
    public Task<DumpResult> DumpAsync(int processId, string targetPath, Dumper.CollectionType type, CancellationToken ct = default) =>
        DumpAsync(processId, targetPath, type, null, ct);

    /// <inheritdoc cref="DumpAsync(int, string, Dumper.CollectionType, CancellationToken)"/>
    /// <param name="processId">The target, which may be this process. With a port, see <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</param>
    /// <param name="targetPath">The file, taken literally and relative to this process's current directory. The target must be able to write to its folder.</param>
    /// <param name="type">How much the dump holds.</param>
    /// <param name="options">Logging and the crash report, or null for neither.</param>
    /// <param name="ct">Discards the dump and ends with <see cref="CaptureResult.Cancelled"/>. It does not shorten the pause.</param>
    public Task<DumpResult> DumpAsync(int processId, string targetPath, Dumper.CollectionType type, DumpOptions? options, CancellationToken ct = default)
    {
        ArgumentNullException.ThrowIfNull(targetPath);
        string path = Arguments.FullPath(targetPath);
        DumpOptions settings = options ?? new();
        Request request = ProcessRequest("collectDump", processId, writer =>
        {
            writer.WriteString("path", path);
            writer.WriteString("type", type switch
            {
                Dumper.CollectionType.Full => "full",
                Dumper.CollectionType.Heap => "heap",
                Dumper.CollectionType.Mini => "mini",
                Dumper.CollectionType.Triage => "triage",
                _ => throw Arguments.OutOfRange(nameof(type), type, "must be Full, Heap, Mini or Triage"),
            });
            writer.WriteBoolean("logging", settings.Logging);
            writer.WriteBoolean("verboseLogging", settings.VerboseLogging);
            writer.WriteBoolean("crashReport", settings.CrashReport);
            writer.WriteBoolean("skipSpaceCheck", settings.SkipSpaceCheck);
        });
        return Jobs.RunAsync(request, outcome => new DumpResult(outcome, path), null, ct);
    }
}
