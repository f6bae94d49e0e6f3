namespace Memory.Introspect.Tests;

/// <summary>The test's own process, as a target and as a host.</summary>
internal static class Self
{
    public const long MB = 1 << 20;

    /// <summary>Blocks, so that it works with a starved pool.</summary>
    public static MemoryGraphResult Capture(MemoryIntrospectorOptions? options = null) =>
        MemoryIntrospector.Create(options).CollectMemoryGraphAsync(Environment.ProcessId).Result;

    /// <summary>Threads of the library. The runtime's own come and go as it likes.</summary>
    public static int LibraryThreads() => Directory.GetDirectories(Proc("task")).Count(task =>
    {
        try
        {
            return File.ReadAllText(Path.Combine(task, "comm")) is var name
                && (name.StartsWith("mi-", StringComparison.Ordinal) || name.Contains("introspe", StringComparison.Ordinal));
        }
        catch (IOException)
        {
            // It ended after the listing.
            return false;
        }
    });

    public static int Threads() => Directory.GetDirectories(Proc("task")).Length;

    public static int Descriptors() => Directory.GetFileSystemEntries(Proc("fd")).Length;

    /// <summary>The working set once finalizers have run.</summary>
    public static long SettledMemory()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        return Environment.WorkingSet;
    }

    private static string Proc(string name) => OperatingSystem.IsLinux() ? $"/proc/self/{name}" : throw new SkipException("This test reads /proc.");
}
