using System.ComponentModel;
using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.Win32.SafeHandles;

namespace Memory.Introspect.Tool;

internal static class Unix
{
    private const int PermissionDenied = 13;

    /// <summary>
    /// Replaces this process with <paramref name="program"/>, which so gets its signals, streams and exit code with no
    /// runtime in between. Returns only the reason that it could not.
    /// </summary>
    internal static Exception Become(string program, string[] arguments)
    {
        RemoveRuntimeFiles();
        var words = arguments.Prepend(program).Select(Marshal.StringToCoTaskMemUTF8).Append(IntPtr.Zero).ToArray();
        var error = Execute(program, words);
        // NuGet lets only the installing user execute it, and an image's app often runs as another.
        if (error == PermissionDenied && OperatingSystem.IsLinux() && CopyIntoMemory(program) is { } copy)
        {
            error = Execute(copy, words);
        }

        var reason = new Win32Exception(error).Message;
        return new IOException(error == PermissionDenied ? $"{reason}. Have its owner run `chmod a+x` on it." : reason);
    }

    private static int Execute(string path, IntPtr[] words)
    {
        _ = execv(Encoding.UTF8.GetBytes(path + '\0'), words);
        return Marshal.GetLastWin32Error();
    }

    /// <summary>The path of a file that lasts as long as the process does.</summary>
    private static string? CopyIntoMemory(string program)
    {
        if (!NativeLibrary.TryGetExport(NativeLibrary.Load("libc", typeof(Unix).Assembly, null), nameof(memfd_create), out _))
        {
            return null;
        }

        var descriptor = memfd_create(Encoding.UTF8.GetBytes("dotnet-introspect\0"), 0);
        if (descriptor < 0)
        {
            return null;
        }

        using var copy = new SafeFileHandle((IntPtr)descriptor, ownsHandle: false);
        RandomAccess.Write(copy, File.ReadAllBytes(program), 0);
        return $"/proc/self/fd/{descriptor}";
    }

    /// <summary>The runtime removes its socket and pipes at its exit, which it will never see.</summary>
    private static void RemoveRuntimeFiles()
    {
        try
        {
            // The start time is part of the names, since containers that share a folder repeat ids.
            var self = $"{Environment.ProcessId}-{StartTime()}";
            foreach (var name in new[] { $"dotnet-diagnostic-{self}-socket", $"clr-debug-pipe-{self}-in", $"clr-debug-pipe-{self}-out" })
            {
                File.Delete(Path.Combine(Path.GetTempPath(), name));
            }
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            // The runtime could not make them either.
        }
    }

    private static string StartTime()
    {
        if (!OperatingSystem.IsLinux())
        {
            using var process = Process.GetCurrentProcess();
            return $"{new DateTimeOffset(process.StartTime).ToUnixTimeSeconds()}";
        }

        // Field 22. The second is the name, in brackets, and can itself hold spaces.
        var stat = File.ReadAllText("/proc/self/stat");
        return stat[(stat.LastIndexOf(')') + 2)..].Split(' ')[22 - 3];
    }

    [DllImport("libc", SetLastError = true)]
    private static extern int execv(byte[] path, IntPtr[] words);

    [DllImport("libc")]
    private static extern int memfd_create(byte[] name, uint flags);
}
