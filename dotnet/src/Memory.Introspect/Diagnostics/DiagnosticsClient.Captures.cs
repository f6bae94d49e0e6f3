using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

public sealed partial class DiagnosticsClient
{
    internal const int DefaultCircularBufferMB = 256;

    /// <summary>Starts an event session. A runtime that is suspended at its start stays so until <see cref="ResumeRuntime"/>.</summary>
    /// <param name="providers">The events to send.</param>
    /// <param name="requestRundown">Whether the stream ends with the list of methods, which stacks need for their names.</param>
    /// <param name="circularBufferMB">The most memory that the runtime uses for events which are not yet read.</param>
    public EventPipeSession StartEventPipeSession(IEnumerable<EventPipeProvider> providers, bool requestRundown = true, int circularBufferMB = DefaultCircularBufferMB) =>
        StartEventPipeSession(new EventPipeSessionConfiguration(providers, circularBufferMB, requestRundown));

    /// <summary>Starts an event session with one provider.</summary>
    public EventPipeSession StartEventPipeSession(EventPipeProvider provider, bool requestRundown = true, int circularBufferMB = DefaultCircularBufferMB) =>
        StartEventPipeSession(new[] { provider }, requestRundown, circularBufferMB);

    /// <summary>Starts an event session from its configuration.</summary>
    /// <exception cref="UnsupportedCommandException">The runtime is too old for one of the settings.</exception>
    public EventPipeSession StartEventPipeSession(EventPipeSessionConfiguration config) =>
        EventPipeSession.StartAsync(Streaming(config), blocking: true, default).GetAwaiter().GetResult();

    /// <summary>Starts an event session. The token cancels only the start.</summary>
    public Task<EventPipeSession> StartEventPipeSessionAsync(IEnumerable<EventPipeProvider> providers, bool requestRundown, int circularBufferMB = DefaultCircularBufferMB, CancellationToken token = default) =>
        StartEventPipeSessionAsync(new EventPipeSessionConfiguration(providers, circularBufferMB, requestRundown), token);

    /// <summary>Starts an event session with one provider. The token cancels only the start.</summary>
    public Task<EventPipeSession> StartEventPipeSessionAsync(EventPipeProvider provider, bool requestRundown, int circularBufferMB = DefaultCircularBufferMB, CancellationToken token = default) =>
        StartEventPipeSessionAsync(new[] { provider }, requestRundown, circularBufferMB, token);

    /// <summary>Starts an event session from its configuration. The token cancels only the start.</summary>
    public Task<EventPipeSession> StartEventPipeSessionAsync(EventPipeSessionConfiguration configuration, CancellationToken token) =>
        EventPipeSession.StartAsync(Streaming(configuration), blocking: false, token);

    /// <summary>Writes a dump, and returns once the file is whole.</summary>
    /// <param name="dumpType">How much the dump holds.</param>
    /// <param name="dumpPath">The file, taken literally and relative to this process's current directory.</param>
    /// <param name="logDumpGeneration">Whether the target's console gets a log of the work.</param>
    public void WriteDump(DumpType dumpType, string dumpPath, bool logDumpGeneration = false) => WriteDump(dumpType, dumpPath, Flags(logDumpGeneration));

    /// <summary>Writes a dump, with logging or a crash report, and returns once the file is whole.</summary>
    public void WriteDump(DumpType dumpType, string dumpPath, WriteDumpFlags flags) => Run(Dumping(dumpType, dumpPath, flags));

    /// <summary>Writes a dump. Cancelling discards it, and does not shorten the pause.</summary>
    public Task WriteDumpAsync(DumpType dumpType, string dumpPath, bool logDumpGeneration, CancellationToken token) =>
        WriteDumpAsync(dumpType, dumpPath, Flags(logDumpGeneration), token);

    /// <summary>Writes a dump, with logging or a crash report. Cancelling discards it, and does not shorten the pause.</summary>
    public Task WriteDumpAsync(DumpType dumpType, string dumpPath, WriteDumpFlags flags, CancellationToken token) => RunAsync(Dumping(dumpType, dumpPath, flags), token);

    private static WriteDumpFlags Flags(bool logging) => logging ? WriteDumpFlags.LoggingEnabled : WriteDumpFlags.None;

    private Request Streaming(EventPipeSessionConfiguration config) => Aimed("streamEvents", writer =>
    {
        ArgumentNullException.ThrowIfNull(config);
        writer.WriteStrings("providers", config.Providers.Select(provider => provider.ToString()));
        writer.WriteNumber("bufferMb", config.CircularBufferSizeInMB);
        writer.WriteString("rundownKeywords", $"{config.RundownKeyword:X}");
        writer.WriteBoolean("stacks", config.RequestStackwalk);
    });

    private Request Dumping(DumpType dumpType, string dumpPath, WriteDumpFlags flags) => Aimed("collectDump", writer =>
    {
        RequireText(dumpPath, nameof(dumpPath));
        writer.WriteString("path", Arguments.FullPath(dumpPath));
        writer.WriteString("type", dumpType switch
        {
            DumpType.Normal => "mini",
            DumpType.WithHeap => "heap",
            DumpType.Triage => "triage",
            DumpType.Full => "full",
            _ => throw Arguments.OutOfRange(nameof(dumpType), dumpType, "must be Normal, WithHeap, Triage or Full"),
        });
        writer.WriteBoolean("logging", flags.HasFlag(WriteDumpFlags.LoggingEnabled));
        writer.WriteBoolean("verboseLogging", flags.HasFlag(WriteDumpFlags.VerboseLoggingEnabled));
        writer.WriteBoolean("crashReport", flags.HasFlag(WriteDumpFlags.CrashReportEnabled));
        writer.WriteBoolean("resumeRuntime", false);
    });
}
