using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>Sends commands to one .NET runtime. An instance holds no connection, and is thread-safe.</summary>
/// <remarks>
/// A command that fails throws a <see cref="DiagnosticsClientException"/>, or a <see cref="TimeoutException"/>
/// once the runtime has made no progress for 30 seconds.
/// </remarks>
public sealed partial class DiagnosticsClient
{
    private readonly int _processId;
    private readonly string? _port;

    /// <summary>A client of the process with this id, which may be the caller.</summary>
    public DiagnosticsClient(int processId)
    {
        Arguments.RequirePositive(processId, nameof(processId));
        NativeMethods.EnsureUsable();
        _processId = processId;
    }

    /// <summary>A client of the runtime at a port, written as for <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.</summary>
    public DiagnosticsClient(string diagnosticPort)
    {
        _port = FullPort(diagnosticPort);
        NativeMethods.EnsureUsable();
    }

    /// <summary>The ids of the running .NET processes that can be reached.</summary>
    public static IEnumerable<int> GetPublishedProcesses()
    {
        NativeMethods.EnsureUsable();
        return Run(new Request("listProcesses", null), result => result.Field("processes").ToList(process => (int)process.Number("pid")));
    }

    /// <summary>Waits until the runtime answers, as that of a process which has just been started soon does.</summary>
    /// <exception cref="TimeoutException">It did not answer in time.</exception>
    public void WaitForConnection(TimeSpan timeout) => Run(Waiting(timeout));

    /// <summary>Waits until the runtime answers, with no time limit.</summary>
    public Task WaitForConnectionAsync(CancellationToken token) => RunAsync(Waiting(Timeout.InfiniteTimeSpan), token);

    /// <summary>Asks the runtime who it is, with the newest command that it knows.</summary>
    public ProcessInfo GetProcessInfo() => Run(Command("processInfo"), result => new ProcessInfo(result));

    /// <inheritdoc cref="GetProcessInfo"/>
    public Task<ProcessInfo> GetProcessInfoAsync(CancellationToken token) => RunAsync(Command("processInfo"), result => new ProcessInfo(result), token);

    /// <summary>Lets a runtime go on that this port has suspended at its start. A running one ignores it.</summary>
    public void ResumeRuntime() => Run(Command("resume"));

    /// <inheritdoc cref="ResumeRuntime"/>
    public Task ResumeRuntimeAsync(CancellationToken token) => RunAsync(Command("resume"), token);

    /// <summary>The process's environment variables.</summary>
    public Dictionary<string, string> GetProcessEnvironment() => Run(Command("getEnvironment"), Variables);

    /// <inheritdoc cref="GetProcessEnvironment"/>
    public Task<Dictionary<string, string>> GetProcessEnvironmentAsync(CancellationToken token) => RunAsync(Command("getEnvironment"), Variables, token);

    /// <summary>Sets an environment variable in the process. A null value removes it.</summary>
    public void SetEnvironmentVariable(string name, string? value) => Run(Setting(name, value));

    /// <inheritdoc cref="SetEnvironmentVariable"/>
    public Task SetEnvironmentVariableAsync(string name, string? value, CancellationToken token) => RunAsync(Setting(name, value), token);

    /// <summary>Loads a profiler into a running process.</summary>
    /// <param name="attachTimeout">How long the runtime may wait for a moment at which it can attach.</param>
    /// <param name="profilerGuid">The profiler's class id.</param>
    /// <param name="profilerPath">Its library, as the process sees it.</param>
    /// <param name="additionalData">What its <c>InitializeForAttach</c> is given.</param>
    /// <exception cref="ProfilerAlreadyActiveException">The process has a profiler.</exception>
    public void AttachProfiler(TimeSpan attachTimeout, Guid profilerGuid, string profilerPath, byte[]? additionalData = null) =>
        Run(Attaching(attachTimeout, profilerGuid, profilerPath, additionalData));

    /// <summary>As <see cref="AttachProfiler"/>. Cancelling ends the wait, and the profiler may still load.</summary>
    public Task AttachProfilerAsync(TimeSpan attachTimeout, Guid profilerGuid, string profilerPath, byte[]? additionalData, CancellationToken token) =>
        RunAsync(Attaching(attachTimeout, profilerGuid, profilerPath, additionalData), token);

    /// <summary>Names the profiler that a suspended runtime loads when it is resumed. The path is as the process sees it.</summary>
    /// <exception cref="ServerErrorException">The runtime is not suspended at its start.</exception>
    public void SetStartupProfiler(Guid profilerGuid, string profilerPath) => Run(Profiler("setStartupProfiler", profilerGuid, profilerPath));

    /// <inheritdoc cref="SetStartupProfiler"/>
    public Task SetStartupProfilerAsync(Guid profilerGuid, string profilerPath, CancellationToken token) =>
        RunAsync(Profiler("setStartupProfiler", profilerGuid, profilerPath), token);

    /// <summary>Names an assembly whose <c>StartupHook</c> runs before <c>Main</c>. The path is as the process sees it. It needs .NET 8.</summary>
    public void ApplyStartupHook(string startupHookPath) => Run(Hook(startupHookPath));

    /// <inheritdoc cref="ApplyStartupHook"/>
    public Task ApplyStartupHookAsync(string startupHookPath, CancellationToken token) => RunAsync(Hook(startupHookPath), token);

    /// <summary>Makes the runtime write the files from which <c>perf</c> names managed code. It needs .NET 8.</summary>
    public void EnablePerfMap(PerfMapType type) => Run(PerfMap(type));

    /// <inheritdoc cref="EnablePerfMap"/>
    public Task EnablePerfMapAsync(PerfMapType type, CancellationToken token) => RunAsync(PerfMap(type), token);

    /// <summary>Ends what <see cref="EnablePerfMap"/> began. The files stay.</summary>
    public void DisablePerfMap() => Run(Command("disablePerfMap"));

    /// <inheritdoc cref="DisablePerfMap"/>
    public Task DisablePerfMapAsync(CancellationToken token) => RunAsync(Command("disablePerfMap"), token);

    /// <summary>On Windows a port is the name of a pipe, not a path.</summary>
    internal static string FullPort(string diagnosticPort)
    {
        RequireText(diagnosticPort, nameof(diagnosticPort));
        return OperatingSystem.IsWindows() ? diagnosticPort : Arguments.FullPath(diagnosticPort);
    }

    private static void RequireText(string text, string name)
    {
        if (string.IsNullOrEmpty(text))
        {
            throw text is null ? new ArgumentNullException(name) : new ArgumentException($"{name} must not be empty.", name);
        }
    }

    private static long Milliseconds(TimeSpan time, string name) => time == Timeout.InfiniteTimeSpan ? long.MaxValue
        : time < TimeSpan.Zero ? throw Arguments.OutOfRange(name, time, "must not be negative")
        : Math.Max(1, (long)time.TotalMilliseconds);

    private static Dictionary<string, string> Variables(Json result) =>
        result.Field("variables").Fields().ToDictionary(variable => variable.Name, variable => variable.Value.AsText());

    private static void Run(Request request) => Run(request, _ => true);

    private static T Run<T>(Request request, Func<Json, T> map)
    {
        try
        {
            return Jobs.Run(request, outcome => map(outcome.Result));
        }
        catch (MemoryIntrospectionException error)
        {
            throw DiagnosticsClientException.For(error, default);
        }
    }

    private static Task<bool> RunAsync(Request request, CancellationToken token) => RunAsync(request, _ => true, token);

    private static async Task<T> RunAsync<T>(Request request, Func<Json, T> map, CancellationToken token) => await Jobs.RunAsync(
        request,
        outcome => outcome.Error is { } error ? throw DiagnosticsClientException.For(error, token) : map(outcome.Result),
        null,
        token).ConfigureAwait(false);

    private Request Aimed(string name, Action<Request> writeFields) => new(name, writer =>
    {
        writer.WriteNumber("pid", _processId);
        writer.WriteOptional("diagnosticPort", _port);
        writeFields(writer);
    });

    private Request Command(string name, Action<Request>? writeFields = null) => Aimed("sendCommand", writer =>
    {
        writer.WriteString("command", name);
        writeFields?.Invoke(writer);
    });

    private Request Waiting(TimeSpan timeout) => Command("waitForConnection", writer => writer.WriteNumber("timeoutMs", Milliseconds(timeout, nameof(timeout))));

    private Request Setting(string name, string? value) => Command("setVariable", writer =>
    {
        RequireText(name, nameof(name));
        writer.WriteString("name", name);
        writer.WriteOptional("value", value);
    });

    private Request Attaching(TimeSpan attachTimeout, Guid profilerGuid, string profilerPath, byte[]? data) => Profiler("attachProfiler", profilerGuid, profilerPath, writer =>
    {
        writer.WriteNumber("attachTimeoutMs", Milliseconds(attachTimeout, nameof(attachTimeout)));
        writer.WriteOptional("clientData", data is null ? null : Convert.ToBase64String(data));
    });

    private Request Profiler(string command, Guid profilerGuid, string profilerPath, Action<Request>? writeFields = null) => Command(command, writer =>
    {
        RequireText(profilerPath, nameof(profilerPath));
        writer.WriteString("guid", profilerGuid != Guid.Empty ? profilerGuid.ToString() : throw Arguments.OutOfRange(nameof(profilerGuid), profilerGuid, "must not be empty"));
        writer.WriteString("path", profilerPath);
        writeFields?.Invoke(writer);
    });

    private Request Hook(string startupHookPath) => Command("applyStartupHook", writer =>
    {
        RequireText(startupHookPath, nameof(startupHookPath));
        writer.WriteString("path", startupHookPath);
    });

    private Request PerfMap(PerfMapType type) => Command("enablePerfMap", writer => writer.WriteString("type", type switch
    {
        PerfMapType.None => "none",
        PerfMapType.All => "all",
        PerfMapType.JitDump => "jitDump",
        PerfMapType.PerfMap => "perfMap",
        _ => throw Arguments.OutOfRange(nameof(type), type, "must be None, All, JitDump or PerfMap"),
    }));
}
