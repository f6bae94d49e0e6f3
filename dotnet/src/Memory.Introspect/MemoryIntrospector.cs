using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Captures what a .NET process, this one included, has in memory. An instance holds only its options, and is thread-safe.</summary>
public sealed partial class MemoryIntrospector
{
    private readonly MemoryIntrospectorOptions _options;
    private readonly uint _timeoutMs;

    /// <summary>The timeout is apart from the options so that tests need not wait out its floor.</summary>
    internal MemoryIntrospector(MemoryIntrospectorOptions options, uint timeoutMs)
    {
        _options = options;
        _timeoutMs = timeoutMs;
    }

    /// <summary>Loads the native library and makes an introspector.</summary>
    /// <param name="options">The settings, or null for the defaults. Later changes to them have no effect.</param>
    /// <exception cref="ArgumentOutOfRangeException">An option is out of range.</exception>
    /// <exception cref="MemoryIntrospectionException">The native library for this platform is missing, or is of another version.</exception>
    public static MemoryIntrospector Create(MemoryIntrospectorOptions? options = null)
    {
        MemoryIntrospectorOptions copy = (options ?? new()).CheckedCopy();
        NativeMethods.EnsureUsable();
        return new MemoryIntrospector(copy, copy.TimeoutMs);
    }

    private bool IsThisProcess(int processId) => processId == Environment.ProcessId && _options.DiagnosticPort is null;

    /// <summary>A request about a live process, with the fields that all such requests share.</summary>
    private Request ProcessRequest(string name, int processId, Action<Request> writeFields, params JobHandle[] inputs) => new(name, writer =>
    {
        writer.WriteNumber("pid", Math.Max(processId, 0));
        writer.WriteNumber("timeoutMs", _timeoutMs);
        if (_options.DiagnosticPort is { } port)
        {
            writer.WriteString("diagnosticPort", Diagnostics.DiagnosticsClient.FullPort(port));
        }
        else
        {
            Arguments.RequirePositive(processId, nameof(processId));
        }

        writeFields(writer);
    }, inputs);
}
