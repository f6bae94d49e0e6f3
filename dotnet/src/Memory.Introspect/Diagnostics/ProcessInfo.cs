using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>What a runtime says about its process. What it is too old to say is empty.</summary>
public sealed class ProcessInfo
{
    internal ProcessInfo(Json result)
    {
        ProcessId = result.Field("pid").AsUInt64();
        RuntimeInstanceCookie = Guid.Parse(result.Text("cookie"));
        CommandLine = result.Text("commandLine");
        OperatingSystem = result.Text("operatingSystem");
        ProcessArchitecture = result.Text("architecture");
        ManagedEntrypointAssemblyName = result.Text("entryAssembly");
        ClrProductVersionString = result.Text("runtimeVersion");
        PortableRuntimeIdentifier = result.Text("runtimeIdentifier");
    }

    /// <summary>The id that the process sees itself under, which in a container is often 1.</summary>
    public ulong ProcessId { get; }

    /// <summary>An id that no other runtime has.</summary>
    public Guid RuntimeInstanceCookie { get; }

    /// <summary>The program and its arguments. On Unix, only the program until <c>Main</c> starts.</summary>
    public string CommandLine { get; }

    /// <summary>Such as <c>Linux</c>.</summary>
    public string OperatingSystem { get; }

    /// <summary>Such as <c>x64</c>.</summary>
    public string ProcessArchitecture { get; }

    /// <summary>The simple name of the app's assembly, from .NET 6 on.</summary>
    public string ManagedEntrypointAssemblyName { get; }

    /// <summary>The runtime's version, from .NET 6 on.</summary>
    public string ClrProductVersionString { get; }

    /// <summary>Such as <c>linux-x64</c>, from .NET 8 on.</summary>
    public string PortableRuntimeIdentifier { get; }
}
