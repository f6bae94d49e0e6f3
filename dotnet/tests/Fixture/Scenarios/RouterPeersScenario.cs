using System.Diagnostics.Tracing;
using System.Net;
using System.Net.Sockets;
using System.Net.WebSockets;
using System.Reflection;

namespace Fixture;

/// <summary>
/// Both of a router's peers. The tool is Microsoft's client, from the SDK at <c>--sdk</c>. The device is
/// a relay, which puts a desktop runtime's Unix socket on TCP or a WebSocket.
/// </summary>
[Scenario("router-peers")]
internal static class RouterPeersScenario
{
    public static void Run(Arguments arguments)
    {
        string sdk = arguments.Text("--sdk")!;

        // The client's reverse server needs an assembly that the SDK has only here.
        Assembly interfaces = Assembly.LoadFrom(Path.Combine(sdk, "DotnetTools/dotnet-format/Microsoft.Bcl.AsyncInterfaces.dll"));
        AppDomain.CurrentDomain.AssemblyResolve += (_, wanted) => new AssemblyName(wanted.Name).Name == interfaces.GetName().Name ? interfaces : null;
        var tool = new OfficialTool(Assembly.LoadFrom(Path.Combine(sdk, "Extensions/Microsoft.Diagnostics.NETCore.Client.dll")));
        new Commands()
            .On("device-connects", line => DeviceRelay.Connect(line.Split(' ', 2)[1], new Uri(line.Split(' ')[0])))
            .On("device-listens", DeviceRelay.Listen)
            .On("tool-connects", tool.Connect)
            .On("tool-listens", tool.Listen)
            .On("tool-accepts", _ => tool.Accept())
            .On("info", _ => tool.Info())
            .On("trace", tool.Trace)
            .Serve();
    }
}

internal sealed class OfficialTool(Assembly assembly)
{
    private const BindingFlags Members = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

    private object? _server;
    private object? _client;

    /// <summary>To a process id or a socket.</summary>
    public string Connect(string target)
    {
        _client = New("DiagnosticsClient", int.TryParse(target, out int pid)
            ? pid
            : TypeNamed("IpcEndpointConfig").GetMethod("Parse")!.Invoke(null, [target + ",connect"]));
        return "ok";
    }

    public string Listen(string path)
    {
        _server = New("ReversedDiagnosticsServer", path);
        Call(_server, "Start");
        return "ok";
    }

    /// <summary>Returns the process id and cookie that were advertised.</summary>
    public string Accept()
    {
        object runtime = Call(_server!, "Accept", TimeSpan.FromMinutes(2));
        _client = New("DiagnosticsClient", Call(runtime, "get_Endpoint"));
        return Identity(runtime);
    }

    public string Info() => Identity(Call(_client!, "GetProcessInfo"));

    public string Trace(string path)
    {
        object provider = New("EventPipeProvider", "Microsoft-DotNETCore-SampleProfiler", EventLevel.Informational, 0L, null);
        using var session = (IDisposable)Call(_client!, "StartEventPipeSession", provider, true, 16);
        using FileStream file = File.Create(path);
        Task copy = ((Stream)Call(session, "get_EventStream")).CopyToAsync(file);
        Thread.Sleep(100);
        Call(session, "Stop");
        copy.Wait();
        return "ok";
    }

    private static string Identity(object runtime) => $"{Call(runtime, "get_ProcessId")} {Call(runtime, "get_RuntimeInstanceCookie")}";

    private static object Call(object target, string method, params object[] values) =>
        target.GetType().GetMethod(method, Members, Type.GetTypeArray(values))!.Invoke(target, values)!;

    private Type TypeNamed(string name) => assembly.GetType($"Microsoft.Diagnostics.NETCore.Client.{name}", throwOnError: true)!;

    private object New(string type, params object?[] values) => Activator.CreateInstance(TypeNamed(type), Members, null, values, null)!;
}

internal static class DeviceRelay
{
    /// <summary>Carries each connection that a runtime makes to <paramref name="path"/> on to the router.</summary>
    public static string Connect(string path, Uri router)
    {
        Serve(new UnixDomainSocketEndPoint(path), runtime => router.Scheme == "ws"
            ? JoinWebSocket(runtime, router)
            : Join(runtime, IPEndPoint.Parse(router.Authority)));
        return "ok";
    }

    /// <summary>Returns a TCP address that leads to the runtime's own socket.</summary>
    public static EndPoint Listen(string path) =>
        Serve(new IPEndPoint(IPAddress.Loopback, 0), router => Join(router, new UnixDomainSocketEndPoint(path)));

    private static Socket SocketFor(EndPoint address) => new(address.AddressFamily, SocketType.Stream, ProtocolType.Unspecified);

    private static EndPoint Serve(EndPoint address, Func<Stream, Task> carry)
    {
        Socket listener = SocketFor(address);
        listener.Bind(address);
        listener.Listen();
        _ = Task.Run(async () =>
        {
            while (true)
            {
                _ = Carry(await listener.AcceptAsync());
            }
        });
        return listener.LocalEndPoint!;

        async Task Carry(Socket accepted)
        {
            using var stream = new NetworkStream(accepted, ownsSocket: true);
            await carry(stream);
        }
    }

    private static async Task Join(Stream near, EndPoint address)
    {
        using Socket socket = SocketFor(address);
        await socket.ConnectAsync(address);

        // An owning stream shuts the socket down. A bare Dispose resets it, and loses what is unsent.
        using var far = new NetworkStream(socket, ownsSocket: true);
        await Task.WhenAny(near.CopyToAsync(far), far.CopyToAsync(near));
    }

    private static async Task JoinWebSocket(Stream runtime, Uri router)
    {
        using var socket = new ClientWebSocket();
        socket.Options.Proxy = null;
        socket.Options.SetRequestHeader("Origin", "http://localhost:5000");
        await socket.ConnectAsync(router, default);
        await Task.WhenAny(Send(), Receive());

        async Task Send()
        {
            Memory<byte> piece = new byte[100_000];
            while (await runtime.ReadAsync(piece) is > 0 and int count)
            {
                await socket.SendAsync(piece[..count], WebSocketMessageType.Binary, true, default);
            }

            await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, null, default);
        }

        async Task Receive()
        {
            Memory<byte> piece = new byte[4096];
            while ((await socket.ReceiveAsync(piece, default)).Count is > 0 and int count)
            {
                await runtime.WriteAsync(piece[..count]);
            }
        }
    }
}
