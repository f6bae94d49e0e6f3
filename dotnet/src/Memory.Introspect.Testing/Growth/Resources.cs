using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Memory.Introspect.Testing;

/// <summary>What a process can leak outside its heap.</summary>
internal static class Resources
{
    /// <summary>Without the pool's, which come and go as it likes.</summary>
    internal static long Threads()
    {
        using var process = Process.GetCurrentProcess();
        return process.Threads.Count - ThreadPool.ThreadCount;
    }

    internal static long Descriptors()
    {
        using var process = Process.GetCurrentProcess();
        return OperatingSystem.IsMacOS() ? Directory.GetFileSystemEntries("/dev/fd").Length : process.HandleCount;
    }

    /// <summary>Counts pages that were never touched too. Only its changes mean anything.</summary>
    internal static long NativeBytes()
    {
        try
        {
            MallocInfo info = mallinfo2();
            return (long)(info.uordblks + info.hblkhd);
        }
        catch (Exception error) when (error is DllNotFoundException or EntryPointNotFoundException)
        {
            using var process = Process.GetCurrentProcess();
            return process.PrivateMemorySize64 > 0
                ? process.PrivateMemorySize64 - GC.GetGCMemoryInfo().TotalCommittedBytes
                : throw new InconclusiveLeakCheckException("This runtime does not tell its native memory on this system. Leave MaxNativeBytesPerCall unset.");
        }
    }

    [DllImport("libc")]
    private static extern MallocInfo mallinfo2();

    [StructLayout(LayoutKind.Sequential)]
    private readonly record struct MallocInfo(
        nuint arena, nuint ordblks, nuint smblks, nuint hblks, nuint hblkhd, nuint usmblks, nuint fsmblks, nuint uordblks, nuint fordblks, nuint keepcost);
}
