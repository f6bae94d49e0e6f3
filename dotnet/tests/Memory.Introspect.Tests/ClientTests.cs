using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Net.Sockets;
using System.Reflection;
using System.Text;
using Memory.Introspect.Diagnostics;

namespace Memory.Introspect.Tests;

internal static class ClientTests
{
    private static readonly TimeSpan Patience = TimeSpan.FromMinutes(2);
    private static readonly Guid ProfilerId = new("01234567-89ab-cdef-0001-020304050607");
    private static readonly EventPipeProvider Shop = new("Fixture-Shop", EventLevel.Verbose, -1, new Dictionary<string, string> { ["Region"] = "a=b;c:d" });

    [Test(AllRuntimes = true)]
    public static async Task Our_client_and_Microsofts_give_equal_answers()
    {
        using StartingApp app = new StartingApp("events", ("GREETING", "grüß=🙂")).Ready();
        var ours = new DiagnosticsClient(app.Id);
        ProcessInfo info = await ours.GetProcessInfoAsync(default);
        Assert.Equal((ulong)app.Id, info.ProcessId);
        Assert.Equal(Environment.Version.Major >= 8, info.PortableRuntimeIdentifier.StartsWith("linux-", StringComparison.Ordinal));
        ours.SetEnvironmentVariable("ADDED", "later");
        ours.SetEnvironmentVariable("REMOVED", "soon");
        await ours.SetEnvironmentVariableAsync("REMOVED", null, default);
        Dictionary<string, string> variables = ours.GetProcessEnvironment();
        Assert.Equal(("grüß=🙂", "later", false), (variables["GREETING"], variables["ADDED"], variables.ContainsKey("REMOVED")));
        Assert.True(DiagnosticsClient.GetPublishedProcesses().Contains(app.Id));

        string sdks = Path.Combine(Path.GetDirectoryName(Dotnet.Setting("DOTNET_HOST_PATH"))!, "sdk");
        string library = Directory.GetDirectories(sdks, "10.*").Select(sdk => Path.Combine(sdk, "Extensions", "Microsoft.Diagnostics.NETCore.Client.dll")).First(File.Exists);
        Type type = Assembly.LoadFrom(library).GetType("Microsoft.Diagnostics.NETCore.Client.DiagnosticsClient", throwOnError: true)!;
        object theirs = Activator.CreateInstance(type, app.Id)!;
        object Call(string name) => type.GetMethod(name, BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static)!.Invoke(theirs, null)!;

        object theirInfo = Call("GetProcessInfo");
        foreach (PropertyInfo property in typeof(ProcessInfo).GetProperties())
        {
            Assert.Equal(theirInfo.GetType().GetProperty(property.Name)!.GetValue(theirInfo) ?? "", property.GetValue(info), property.Name);
        }

        Assert.True(variables.ToHashSet().SetEquals((Dictionary<string, string>)Call("GetProcessEnvironment")));
        Assert.True(((IEnumerable<int>)Call("GetPublishedProcesses")).Contains(app.Id));

        static string Signature(MethodInfo method) =>
            $"{method.ReturnType.Name} {method.Name}({string.Join(", ", method.GetParameters().Select(it => $"{it.ParameterType.Name} {it.Name}={it.RawDefaultValue}"))})";
        Assert.Equal("", string.Join("\n", type.GetMethods().Select(Signature).Except(typeof(DiagnosticsClient).GetMethods().Select(Signature))));
    }

    [Test(AllRuntimes = true)]
    public static async Task A_session_streams_events_and_ends_whole_when_it_is_stopped()
    {
        using StartingApp app = new StartingApp("events").Ready();
        var client = new DiagnosticsClient(app.Id);
        using EventPipeSession session = await client.StartEventPipeSessionAsync(Shop, requestRundown: true);
        using var bytes = new MemoryStream();
        Task copying = session.EventStream.CopyToAsync(bytes);
        Assert.Equal("a=b;c:d", app.Ask("argument"));
        app.Ask("ship teapot");
        session.Stop();
        await copying;
        Assert.True(IsWholeTrace(bytes) && Holds(bytes, "teapot") && Holds(bytes, "EventsScenario"));
        Assert.Equal("False", app.Ask("listening"));

        foreach (EventPipeSessionConfiguration newer in new EventPipeSessionConfiguration[] { new([Shop], requestRundown: false, requestStackwalk: false), new([Shop], 16, rundownKeyword: 0x8) })
        {
            if (Environment.Version.Major < 9)
            {
                Assert.Equal(0x80131385, (uint)Assert.Throws<UnsupportedCommandException>(() => client.StartEventPipeSession(newer)).HResult);
                continue;
            }

            using EventPipeSession lean = client.StartEventPipeSession(newer);
            await lean.StopAsync(default);
            bytes.SetLength(0);
            lean.EventStream.CopyTo(bytes);
            Assert.True(IsWholeTrace(bytes) && !Holds(bytes, "EventsScenario"));
            Assert.Equal(newer.RequestRundown, Holds(bytes, "System.Private.CoreLib.dll"));
        }
    }

    [Test]
    public static void An_unread_stream_holds_the_runtime_back_and_loses_nothing()
    {
        using StartingApp app = new StartingApp("events").Ready();
        var client = new DiagnosticsClient(app.Id);
        using EventPipeSession session = client.StartEventPipeSession(Shop, requestRundown: false);
        const int Events = 1200;
        string item = new('x', 10_000);
        for (int sent = 0; sent < Events; sent += 2)
        {
            app.Ask($"ship {item}");
        }

        Task stopping = session.StopAsync(default);
        Assert.True(!stopping.Wait(1000), "24 MB fitted in a buffer of 16.");
        using var bytes = new MemoryStream();
        session.EventStream.CopyTo(bytes);
        stopping.Wait();
        Assert.True(IsWholeTrace(bytes));
        Assert.True(bytes.Length > Events * 2L * item.Length, bytes.Length);

        client.StartEventPipeSession(Shop).Dispose();
        Assert.Eventually(() => app.Ask("listening") == "False" ? null : "A disposed session still runs.");
    }

    [Test(AllRuntimes = true)]
    public static void A_profiler_is_loaded_by_attach_and_at_the_start()
    {
        using var folder = new TempFolder();
        string library = folder["profiler.so"], log = folder["log"];
        using (var compiler = Process.Start("cc", ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", Path.Combine(AppContext.BaseDirectory, "profiler.c"), "-o", library]))
        {
            compiler.WaitForExit();
            Assert.Equal(0, compiler.ExitCode);
        }

        using StartingApp running = new StartingApp("events", ("PROFILER_LOG", log)).Ready();
        var client = new DiagnosticsClient(running.Id);
        Assert.Equal(0x80040111, (uint)Assert.Throws<ServerErrorException>(() => client.AttachProfiler(Patience, Guid.NewGuid(), library)).HResult);
        Assert.Contains("suspended", Assert.Throws<ServerErrorException>(() => client.SetStartupProfiler(ProfilerId, library)).Message);
        client.AttachProfiler(Patience, ProfilerId, library, "a gift"u8.ToArray());
        Assert.Equal("attached with a gift", File.ReadAllText(log));
        Assert.Throws<ProfilerAlreadyActiveException>(() => client.AttachProfiler(Patience, ProfilerId, library));

        using var suspended = new StartingApp("events", ("PROFILER_LOG", log), ("DOTNET_DefaultDiagnosticPortSuspend", "1"));
        client = new DiagnosticsClient(suspended.Id);
        client.WaitForConnection(Patience);
        client.SetStartupProfiler(ProfilerId, library);
        client.ResumeRuntime();
        suspended.Ready();
        Assert.Equal("started", File.ReadAllText(log));
    }

    [Test(AllRuntimes = true)]
    public static async Task A_startup_hook_runs_and_a_perf_map_is_written_where_the_runtime_can()
    {
        using var folder = new TempFolder();
        Task<DiagnosticsClientConnector> connecting = DiagnosticsClientConnector.FromDiagnosticPort(folder["port"] + ",listen", default);
        using var app = new StartingApp("events", ("DOTNET_DiagnosticPorts", folder["port"]), ("DOTNET_PerfMapJitDumpPath", folder.Root));
        await using DiagnosticsClientConnector connector = await connecting;
        DiagnosticsClient client = connector.Instance;
        string hook = typeof(StartupHook).Assembly.Location;
        if (Environment.Version.Major < 8)
        {
            Assert.Throws<UnsupportedCommandException>(() => client.ApplyStartupHook(hook));
            Assert.Throws<UnsupportedCommandException>(() => client.EnablePerfMap(PerfMapType.PerfMap));
            client.ResumeRuntime();
            return;
        }

        await client.ApplyStartupHookAsync(hook, default);
        await client.ResumeRuntimeAsync(default);
        Assert.Equal("hooked", app.ReadLine());
        app.Ready();
        client.EnablePerfMap(PerfMapType.PerfMap);
        client.DisablePerfMap();
        Assert.Contains("EventsScenario", File.ReadAllText(folder[$"perf-{app.Id}.map"]));
    }

    [Test]
    public static async Task One_server_traces_two_suspended_apps_from_their_start_and_captures_both_heaps()
    {
        using var folder = new TempFolder();
        await using var server = new ReversedDiagnosticsServer(folder["port"]);
        server.Start();
        Assert.Throws<TimeoutException>(() => server.Accept(TimeSpan.Zero));
        using StartingApp first = new("heap", ("DOTNET_DiagnosticPorts", folder["port"])), second = new("events", ("DOTNET_DiagnosticPorts", folder["port"]));
        IpcEndpointInfo[] runtimes = [server.Accept(Patience), await server.AcceptAsync(default)];
        await Task.WhenAll(runtimes.Select(runtime => Task.Run(async () =>
        {
            bool isFirst = runtime.ProcessId == first.Id;
            var client = new DiagnosticsClient(runtime.Endpoint);
            Assert.Equal(runtime.RuntimeInstanceCookie, client.GetProcessInfo().RuntimeInstanceCookie);
            using EventPipeSession session = client.StartEventPipeSession(new EventPipeProvider("Microsoft-Windows-DotNETRuntime", EventLevel.Verbose, 0x10), requestRundown: false);
            client.ResumeRuntime();
            (isFirst ? first : second).Ready();
            session.Stop();
            using var bytes = new MemoryStream();
            await session.EventStream.CopyToAsync(bytes);
            Assert.True(IsWholeTrace(bytes) && Holds(bytes, "Fixture.Program"));
            Assert.Equal(isFirst, Holds(bytes, "HeapScenario"));

            // The one by its cookie, and the other by its process id.
            var options = new MemoryIntrospectorOptions { DiagnosticPort = isFirst ? runtime.Endpoint : folder["port"] + ",listen" };
            using MemoryGraphResult heap = await MemoryIntrospector.Create(options).CollectMemoryGraphAsync(isFirst ? 0 : second.Id);
            Assert.Equal(isFirst, Assert.Succeeded(heap).Types.Any(type => type.Name == "Fixture.CacheEntry"));
        })));

        DiagnosticsClient ClientOf(StartingApp app) => new(runtimes.Single(runtime => runtime.ProcessId == app.Id).Endpoint);
        first.End();
        Assert.Throws<ServerNotAvailableException>(() => ClientOf(first).GetProcessInfo());
        ClientOf(second).WriteDump(DumpType.Normal, folder["dump"], WriteDumpFlags.CrashReportEnabled);
        Assert.True(new FileInfo(folder["dump"]).Length > 100_000 && File.Exists(folder["dump.crashreport.json"]));
        Assert.Throws<TimeoutException>(() => server.Accept(TimeSpan.Zero));
        await server.DisposeAsync();
        Assert.True(!File.Exists(folder["port"]));
        Assert.Throws<ServerNotAvailableException>(() => ClientOf(second).GetProcessInfo());
    }

    [Test]
    public static void Each_failure_has_its_type()
    {
        using var folder = new TempFolder();
        var client = new DiagnosticsClient(folder["port"]);
        Assert.Throws<ServerNotAvailableException>(client.ResumeRuntime);
        Assert.Throws<TimeoutException>(() => client.WaitForConnection(TimeSpan.FromMilliseconds(100)));
        Assert.Throws<OperationCanceledException>(() => client.WaitForConnectionAsync(new CancellationTokenSource(50).Token).GetAwaiter().GetResult());
        Assert.Throws<ArgumentException>(() => client.SetEnvironmentVariable("A=B", "c"));

        using var peer = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        peer.Bind(new UnixDomainSocketEndPoint(folder["port"]));
        peer.Listen();
        foreach ((uint code, Type type) in new[]
        {
            (0x80131384, typeof(BadEncodingException)), (0x80131385, typeof(UnsupportedCommandException)), (0x80070057, typeof(UnsupportedCommandException)),
            (0x80131386, typeof(UnsupportedProtocolException)), (0x8013135B, typeof(ServerErrorException)), (0x80004005, typeof(ServerErrorException)),
        })
        {
            Task asking = client.DisablePerfMapAsync(default);
            using Socket connection = peer.Accept();
            connection.Send([.. "DOTNET_IPC_V1\0"u8, 24, 0, 0xFF, 0xFF, 0, 0, .. BitConverter.GetBytes(code)]);
            Exception error = Assert.Throws<DiagnosticsClientException>(asking.GetAwaiter().GetResult);
            Assert.Equal((type, code), (error.GetType(), (uint)error.HResult));
        }
    }

    private static bool Holds(MemoryStream bytes, string text) => bytes.ToArray().AsSpan().IndexOf(Encoding.Unicode.GetBytes(text)) >= 0;

    /// <summary>The last object's end tag is followed by a null one.</summary>
    private static bool IsWholeTrace(MemoryStream bytes) => bytes.ToArray() is [(byte)'N', (byte)'e', (byte)'t', .., 6, 1];
}
