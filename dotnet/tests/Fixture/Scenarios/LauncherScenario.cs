using System.Diagnostics;

namespace Fixture;

/// <summary>Throws and catches at once, runs <c>--children</c> generations of itself, and ends with <c>--exit</c>.</summary>
[Scenario("launcher")]
internal static class LauncherScenario
{
    public static void Run(Arguments arguments)
    {
        int children = arguments.Number("--children", 0);
        try
        {
            throw new InvalidOperationException($"first words at {children}");
        }
        catch (InvalidOperationException error)
        {
            Console.WriteLine(error.Message);
        }

        if (children > 0)
        {
            using var child = Process.Start(Environment.ProcessPath!, [typeof(LauncherScenario).Assembly.Location, "launcher", "--children", $"{children - 1}"]);
            child.WaitForExit();
        }

        Environment.Exit(arguments.Number("--exit", 0));
    }
}
