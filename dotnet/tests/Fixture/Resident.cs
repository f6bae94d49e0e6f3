using System.Diagnostics;

namespace Fixture;

/// <summary>This process's resident memory.</summary>
internal static class Resident
{
    public static (long Now, long Peak) Bytes()
    {
        using var process = Process.GetCurrentProcess();
        return (process.WorkingSet64, process.PeakWorkingSet64);
    }

    /// <summary>Gives the size now. Only Linux can reset the peak, and only in a process that is dumpable.</summary>
    public static long ResetPeak()
    {
        long now = Bytes().Now;
        try
        {
            using var control = new FileStream("/proc/self/clear_refs", FileMode.Open, FileAccess.Write, FileShare.ReadWrite);
            control.WriteByte((byte)'5');
        }
        catch (Exception error) when (error is DirectoryNotFoundException or UnauthorizedAccessException)
        {
            // The peak may then be that of building the heap.
        }

        return now;
    }
}
