using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>A runtime that has connected to a <see cref="ReversedDiagnosticsServer"/>.</summary>
public sealed class IpcEndpointInfo
{
    internal IpcEndpointInfo(Json runtime)
    {
        ProcessId = unchecked((int)runtime.Field("pid").AsUInt64());
        RuntimeInstanceCookie = Guid.Parse(runtime.Text("cookie"));
        Endpoint = runtime.Text("diagnosticPort");
    }

    /// <summary>The id that the process sees itself under, which in a container is often 1.</summary>
    public int ProcessId { get; }

    /// <summary>An id that no other runtime has.</summary>
    public Guid RuntimeInstanceCookie { get; }

    /// <summary>
    /// The port of this runtime alone, for <see cref="DiagnosticsClient(string)"/> and <see cref="MemoryIntrospectorOptions.DiagnosticPort"/>.
    /// It works in this process, while the server is open.
    /// </summary>
    public string Endpoint { get; }
}
