using System.ComponentModel;
using System.Diagnostics;
using Memory.Introspect.Interop;
using Memory.Introspect.Tool;

const int Failed = 3;

var runtimes = Path.Combine(AppContext.BaseDirectory, "runtimes");
var program = Path.Combine(runtimes, Platform.Rid, "native", OperatingSystem.IsWindows() ? "dotnet-introspect.exe" : "dotnet-introspect");
try
{
    if (!File.Exists(program))
    {
        var packed = Directory.GetDirectories(runtimes).Select(Path.GetFileName).OrderBy(name => name, StringComparer.Ordinal);
        Console.Error.WriteLine($"error: This package has no dotnet-introspect for {Platform.Rid}, only for {string.Join(", ", packed)}. Build it from source.");
        return Failed;
    }

    return OperatingSystem.IsWindows() ? RunAsChild(program, args) : throw Unix.Become(program, args);
}
catch (Exception error) when (error is Win32Exception or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine($"error: Cannot start {program}: {error.Message}");
    return Failed;
}

static int RunAsChild(string program, string[] arguments)
{
    var start = new ProcessStartInfo(program);
    Array.ForEach(arguments, start.ArgumentList.Add);
    // The console sends Ctrl-C to the child too, which then needs time to finish its file.
    Console.CancelKeyPress += (_, press) => press.Cancel = true;
    using var child = Process.Start(start)!;
    child.WaitForExit();
    return child.ExitCode;
}
