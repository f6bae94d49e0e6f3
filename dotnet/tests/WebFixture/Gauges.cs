using System.Runtime.InteropServices;

namespace WebFixture;

/// <summary>What this process holds. It needs Linux, and glibc 2.33.</summary>
internal static class Gauges
{
    public static object Read()
    {
        double uncollectedMb = NativeMb();

        // A cancelled capture returns before its thread has stopped its sessions.
        SpinWait.SpinUntil(() => Threads().All(name => !name.StartsWith("mi-", StringComparison.Ordinal)), TimeSpan.FromSeconds(10));

        // Garbage that merely waits for its finalizer would hide a slow leak in its noise.
        GC.Collect();
        GC.WaitForPendingFinalizers();
        double managedMb = GC.GetTotalMemory(forceFullCollection: true) / 1e6;
        return new
        {
            threads = Threads().Count(),
            descriptors = Directory.GetFileSystemEntries("/proc/self/fd").Length,
            children = Files("/proc", "status").Count(status => status.Contains($"\nPPid:\t{Environment.ProcessId}\n", StringComparison.Ordinal)),
            managedMb,
            mallocMb = mallinfo2().AllocatedBytes / 1e6,
            nativeMb = NativeMb(),
            uncollectedMb,
        };
    }

    [DllImport("libc")]
    private static extern MallocInfo mallinfo2();

    private static double NativeMb() => (Environment.WorkingSet - GC.GetGCMemoryInfo().TotalCommittedBytes) / 1e6;

    private static IEnumerable<string> Threads() => Files("/proc/self/task", "comm");

    /// <summary>The text of one file of each process or thread.</summary>
    private static IEnumerable<string> Files(string parent, string name) =>
        Directory.GetDirectories(parent).Where(folder => char.IsDigit(folder[^1])).Select(folder =>
        {
            try
            {
                return File.ReadAllText(Path.Combine(folder, name));
            }
            catch (IOException)
            {
                // It ended after the listing.
                return null;
            }
        }).OfType<string>();

    [StructLayout(LayoutKind.Explicit, Size = 80)]
    private readonly struct MallocInfo
    {
        [FieldOffset(32)]
        private readonly long _mappedBytes;

        [FieldOffset(56)]
        private readonly long _arenaBytes;

        public long AllocatedBytes => _mappedBytes + _arenaBytes;
    }
}
