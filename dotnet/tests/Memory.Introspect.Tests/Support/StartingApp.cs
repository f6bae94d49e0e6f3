using System.Diagnostics;

namespace Memory.Introspect.Tests;

/// <summary>The fixture app with an environment of its own. It is not waited for, since it may be suspended.</summary>
internal sealed class StartingApp : IDisposable
{
    private readonly Process _process;

    public StartingApp(string scenario, params (string Name, string Value)[] variables)
    {
        ProcessStartInfo start = Dotnet.StartInfo(Dotnet.Setting("MEMORY_INTROSPECT_FIXTURE"), scenario.Split(' '));
        Array.ForEach(variables, variable => start.Environment[variable.Name] = variable.Value);
        _process = Process.Start(start)!;
    }

    public int Id => _process.Id;

    public string? ReadLine() => _process.StandardOutput.ReadLine();

    public StartingApp Ready()
    {
        Assert.Equal("ready", ReadLine());
        return this;
    }

    public string? Ask(string line)
    {
        _process.StandardInput.WriteLine(line);
        return ReadLine();
    }

    /// <summary>Lets a running app end by itself, so that it removes its sockets.</summary>
    public void End()
    {
        _process.StandardInput.Close();
        _process.WaitForExit();
    }

    public void Dispose()
    {
        _process.StandardInput.Close();
        if (!_process.WaitForExit(2000))
        {
            _process.Kill();
        }

        _process.Dispose();
    }
}
