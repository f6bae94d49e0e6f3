using System.Diagnostics;

namespace Memory.Introspect.Tests;

/// <summary>The fixture app as a child process, on the runtime that the test runs on.</summary>
internal sealed class FixtureProcess : IDisposable
{
    private readonly Process _process;

    public FixtureProcess(params string[] arguments)
    {
        _process = Dotnet.Start(Dotnet.Setting("MEMORY_INTROSPECT_FIXTURE"), arguments);
        if (_process.StandardOutput.ReadLine() is var line and not "ready")
        {
            Dispose();
            Assert.Equal("ready", line);
        }
    }

    public int Id => _process.Id;

    public void Dispose()
    {
        _process.Kill();
        _process.WaitForExit();
        _process.Dispose();
    }
}

internal static class Dotnet
{
    public static string Setting(string name) => Environment.GetEnvironmentVariable(name) ?? throw new SkipException($"{name} is not set.");

    public static Process Start(string assembly, params string[] arguments) => Process.Start(StartInfo(assembly, arguments))!;

    public static ProcessStartInfo StartInfo(string assembly, string[] arguments)
    {
        var start = new ProcessStartInfo(Setting("DOTNET_HOST_PATH"))
        {
            ArgumentList = { "exec", "--fx-version", Environment.Version.ToString(), "--roll-forward", "Disable", assembly },
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
        };
        Array.ForEach(arguments, start.ArgumentList.Add);
        return start;
    }
}
