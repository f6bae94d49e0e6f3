using System.Runtime.InteropServices;

namespace Memory.Introspect.Tests;

internal static class ProcessCheckTests
{
    [Test]
    public static void A_process_passes_its_own_checks_and_captures_itself_after_its_temp_directory_changes()
    {
        RequireLinux();
        using var elsewhere = new TempFolder();
        string before = Path.GetTempPath();
        Assert.Equal(0, SetVariable(elsewhere.Root));
        try
        {
            ProcessCheckResult result = MemoryIntrospector.Create().CheckProcessAsync(Environment.ProcessId).Result;
            Assert.True(result.CanCapture && result.Checks.All(check => check is { Status: ProcessCheckStatus.Passed, Remedy: null }), result);
            Assert.Contains(Environment.Version.ToString(), result.Checks.Single(check => check.Name == "runtime").Message);
            using MemoryGraphResult capture = Self.Capture();
            Assert.Succeeded(capture);
        }
        finally
        {
            _ = SetVariable(before);
        }
    }

    [Test]
    public static void A_failed_check_has_its_remedy_and_an_absent_process_has_no_checks()
    {
        RequireLinux();
        Environment.SetEnvironmentVariable("DOTNET_EnableDiagnostics", "0");
        using var fixture = new FixtureProcess("heap");
        Environment.SetEnvironmentVariable("DOTNET_EnableDiagnostics", null);
        MemoryIntrospector introspector = MemoryIntrospector.Create();
        ProcessCheckResult result = introspector.CheckProcessAsync(fixture.Id).Result;
        Assert.True(result.Success && !result.CanCapture, result);
        ProcessCheck failed = result.Checks.Single(check => check.Status == ProcessCheckStatus.Failed);
        Assert.Equal("variables", failed.Name);
        Assert.Contains($"DOTNET_EnableDiagnostics=0. {failed.Remedy}\n", result.ToString());

        ProcessCheckResult absent = introspector.CheckProcessAsync(int.MaxValue).Result;
        Assert.True(absent is { CanCapture: false, Checks.Count: 0, Exception.Kind: MemoryIntrospectionErrorKind.ProcessNotFound }, absent);
        Assert.Throws<ArgumentOutOfRangeException>(() => introspector.CheckProcessAsync(0));
    }

    private static void RequireLinux()
    {
        if (!OperatingSystem.IsLinux())
        {
            throw new SkipException("These checks read /proc.");
        }
    }

    /// <summary>Environment.SetEnvironmentVariable changes only a managed copy, which native code never sees.</summary>
    private static int SetVariable(string folder) => setenv("TMPDIR\0"u8.ToArray(), System.Text.Encoding.UTF8.GetBytes(folder + "\0"), 1);

    [DllImport("libc")]
    [DefaultDllImportSearchPaths(DllImportSearchPath.SafeDirectories)]
    private static extern int setenv(byte[] name, byte[] value, int overwrite);
}
