using System.Reflection;
using System.Runtime.CompilerServices;

namespace Fixture;

/// <summary>Runs the scenario that the first argument names.</summary>
internal static class Program
{
    // Optimized, so that only the runtime holds the arguments.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static int Main(string[] args)
    {
        var scenarios = new SortedDictionary<string, Type>(StringComparer.Ordinal);
        foreach (Type type in typeof(Program).Assembly.GetTypes())
        {
            if (type.GetCustomAttribute<ScenarioAttribute>() is { } scenario)
            {
                scenarios.Add(scenario.Name, type);
            }
        }

        if (args.Length == 0 || !scenarios.TryGetValue(args[0], out Type? chosen))
        {
            Console.Error.WriteLine($"Name a scenario: {string.Join(", ", scenarios.Keys)}");
            return 2;
        }

        chosen.GetMethod("Run")!.CreateDelegate<Action<Arguments>>()(new Arguments(args[1..]));
        return 0;
    }
}
