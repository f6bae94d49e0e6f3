extern alias unoptimized;

using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using DebugChecks = unoptimized::Memory.Introspect.Testing.Tests.ViewModelChecks;

namespace Memory.Introspect.Testing.Tests;

internal static class FlakinessTests
{
    private static readonly int Runs = int.Parse(Environment.GetEnvironmentVariable("MEMORY_INTROSPECT_LEAK_RUNS") ?? "4", CultureInfo.InvariantCulture);

    [Test]
    public static void Parallel_view_models_get_the_right_verdicts_in_release() => Repeat(ViewModelChecks.Run, isOptimized: true);

    [Test]
    public static void Parallel_view_models_get_the_right_verdicts_in_debug() => Repeat(DebugChecks.Run, isOptimized: false);

    [Test]
    public static void An_object_in_the_tests_own_variable_has_its_own_message_in_debug_and_release()
    {
        Assert.Contains("ViewModel is held only by the test's own variable", Verdict.Leak(ViewModelChecks.KeepInOwnVariable));
        Assert.Contains("ViewModel is held only by the test's own variable", Verdict.Leak(DebugChecks.KeepInOwnVariable));
    }

    private static void Repeat(Func<bool, bool, LeakCheckOptions, Task> check, bool isOptimized)
    {
        Assert.Equal(!isOptimized, check.Method.Module.Assembly.GetCustomAttribute<DebuggableAttribute>()!.IsJITOptimizerDisabled);
        int clean = 0;
        for (int run = 0; run < Runs; run++)
        {
            bool isAsync = run % 2 == 1;
            Task<string> leaking = Task.Run(() => Verdict.Leak(options => check(true, isAsync, options)));

            // Objects of the same type come and go through all stages of the failing check, its captures included.
            do
            {
                check(false, ++clean % 2 == 0, new()).GetAwaiter().GetResult();
            }
            while (Task.WaitAny([leaking], 30) < 0);

            string message = leaking.GetAwaiter().GetResult();
            Assert.Contains("1 of 1 watched objects stayed alive", message);
            Assert.Contains(Environment.Version.Major > 6 ? "ViewModelChecks.ThemeChanged -> EventHandler._target -> " : "static ThemeChanged -> EventHandler -> ViewModel", message);
            Verdict.Lacks("Marker", message);
        }

        Console.WriteLine($"{Runs} leaking and {clean} clean checks, each with the right verdict");
    }
}
