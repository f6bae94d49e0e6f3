extern alias unoptimized;

using System.Text.RegularExpressions;
using DebugCases = unoptimized::Memory.Introspect.Testing.Tests.GrowthCases;
using Rows = System.Action<System.Action<string, string, System.Func<Memory.Introspect.Testing.GrowthCheckOptions, System.Threading.Tasks.Task>>>;

namespace Memory.Introspect.Testing.Tests;

/// <summary>Each row in a Debug and a Release build, with snapshots and with walks, on threads that change.</summary>
internal static class GrowthRowTests
{
    private const string Walks = "DOTNET_EnableDiagnostics_Profiler=0";

    [Test]
    public static void Collections_that_grow_between_doublings_fail_with_snapshots() => Run(GrowthCases.Collections, DebugCases.Collections);

    [Test(Environment = Walks)]
    public static void Collections_that_grow_between_doublings_fail_with_walks() => Run(GrowthCases.Collections, DebugCases.Collections);

    [Test]
    public static void Growth_on_threads_and_outside_the_heap_fails_with_snapshots() => Run(GrowthCases.Threads, DebugCases.Threads);

    [Test(Environment = Walks)]
    public static void Growth_on_threads_and_outside_the_heap_fails_with_walks() => Run(GrowthCases.Threads, DebugCases.Threads);

    [Test]
    public static void Value_tasks_caches_and_test_output_get_their_verdicts_with_snapshots() => Run(GrowthCases.Endings, DebugCases.Endings);

    [Test(Environment = Walks)]
    public static void Value_tasks_caches_and_test_output_get_their_verdicts_with_walks() => Run(GrowthCases.Endings, DebugCases.Endings);

    private static void Run(params Rows[] builds)
    {
        using var folder = new TempFolder();
        (var context, var wrong) = (new MovingContext(), new List<string>());
        Array.ForEach(builds, rows => rows((name, expected, check) =>
        {
            Task run = context.Run(() => check(new() { Directory = folder.Root }));
            string outcome = run.ContinueWith(ended => ended.Exception?.InnerException is { } error ? $"{error.GetType().Name}: {error.Message}" : "passed", TaskScheduler.Default).Result;
            Console.WriteLine($"{name}: {outcome}");
            bool namesTheCheck = Regex.IsMatch(outcome, "GrowthCheck|DisplayClass|LeakAssert");
            wrong.AddRange(Regex.IsMatch(outcome, expected, RegexOptions.Singleline) && !namesTheCheck ? [] : [name]);
        }));
        Assert.Equal("", string.Join(", ", wrong));
    }
}
