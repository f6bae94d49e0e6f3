using System.Runtime.InteropServices;

namespace Memory.Introspect.Interop;

internal static class Platform
{
    /// <summary>The name that packages know this platform by, such as <c>linux-x64</c>.</summary>
    internal static string Rid => $"{SystemName}-{RuntimeInformation.ProcessArchitecture.ToString().ToLowerInvariant()}";

    // The runtime's own identifier may name a distribution: "debian.12-x64" on .NET 6.
    private static string SystemName => RuntimeInformation.RuntimeIdentifier switch
    {
        _ when OperatingSystem.IsWindows() => "win",
        _ when OperatingSystem.IsMacOS() => "osx",
        var own when !OperatingSystem.IsLinux() => own.Split('.', '-')[0],
        var own when own.Contains("musl", StringComparison.Ordinal) || own.StartsWith("alpine", StringComparison.Ordinal) => "linux-musl",
        _ => "linux",
    };
}
