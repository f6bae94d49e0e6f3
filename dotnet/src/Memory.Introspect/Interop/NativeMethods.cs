using System.Runtime.InteropServices;

namespace Memory.Introspect.Interop;

/// <summary>The functions of <c>memory_introspect.h</c>, under their C names.</summary>
internal static unsafe class NativeMethods
{
    internal const uint NoTimeout = uint.MaxValue;

    private const string Library = "memory_introspect";
    private const uint AbiVersion = 1;

    internal enum Status
    {
        Ok = 0,
        Pending = 1,
        Failed = 2,
        InvalidArgument = 3,
        InvalidHandle = 4,
        BufferTooSmall = 5,
        Internal = 6,
    }

    /// <summary>Loads the library, or says why it cannot be used.</summary>
    internal static void EnsureUsable()
    {
        uint version;
        try
        {
            version = mi_abi_version();
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException or EntryPointNotFoundException)
        {
            throw new MemoryIntrospectionException(
                MemoryIntrospectionErrorKind.Unsupported,
                $"The native library {FileName} for {Platform.Rid} is missing or cannot be loaded. " +
                $"Deploy it with the app, or build it for this platform and put it in {AppContext.BaseDirectory}. " +
                "The inner exception has the loader's own words.",
                error);
        }

        if (version != AbiVersion)
        {
            throw new MemoryIntrospectionException(
                MemoryIntrospectionErrorKind.Unsupported,
                $"{FileName} has ABI version {version}, but Memory.Introspect.dll needs {AbiVersion}. Deploy both from the same package.");
        }
    }

    private static string FileName =>
        OperatingSystem.IsWindows() ? $"{Library}.dll" : OperatingSystem.IsMacOS() ? $"lib{Library}.dylib" : $"lib{Library}.so";

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_start(byte* requestJson, ulong* inputs, nuint inputCount, ulong* job);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_wait(ulong job, uint timeoutMs);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_cancel(ulong job);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_report(ulong job, byte* buffer, nuint capacity, nuint* length);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_read(ulong job, byte* column, ulong offset, void* buffer, nuint capacity, nuint* length);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    internal static extern Status mi_release(ulong job);

    [DllImport(Library, CallingConvention = CallingConvention.Cdecl)]
    private static extern uint mi_abi_version();
}
