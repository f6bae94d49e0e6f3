using System.Globalization;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Memory.Introspect.Testing.Tests;

internal static class AllocationTests
{
    /// <summary>An array of 10,000 bytes, with its header.</summary>
    private const int Block = 10_024;

    private static volatile object? _sink;

    [Test(AllRuntimes = true)]
    public static async Task A_known_amount_is_counted_across_awaits_and_threads_beside_a_noisy_thread()
    {
        using var noise = new Noise();
        var context = new MovingContext();
        for (int run = 0; run < 40; run++)
        {
            long counted = 0;
            await (run % 2 == 0 ? context.Run(Check) : Check());
            Assert.True(counted - (4 * Block) is >= 0 and <= 1024, counted);

            async Task Check() => counted = await Count(options => LeakAssert.AllocatesAtMostAsync(0, async () =>
            {
                Allocate();
                await Task.Yield();
                Allocate();
                await Task.Run(Allocate).ConfigureAwait(false);
                Allocate();
            }, options));
        }
    }

    [Test(AllRuntimes = true)]
    public static async Task A_body_that_allocates_nothing_passes_a_limit_of_0_while_the_gc_is_busy()
    {
        using var noise = new Noise();
        int sum = 0;
        await LeakAssert.AllocatesAtMostAsync(0, () => { sum++; });
        await LeakAssert.AllocatesAtMostAsync(0, () => new ValueTask<int>(sum++));
        await LeakAssert.AllocatesAtMostAsync(0, async () => { await Task.CompletedTask; });
        await new MovingContext().Run(() => LeakAssert.AllocatesAtMostAsync(0, () => Task.CompletedTask));
        for (int run = 0; run < 100; run++)
        {
            LeakAssert.AllocatesAtMost(0, () => Thread.Sleep(10));
        }

        Assert.Equal((2, GCLatencyMode.Interactive), (sum, GCSettings.LatencyMode));
        Assert.Equal(Block, await Count(options => LeakAssert.AllocatesAtMostAsync(Block - 1, Allocate, options)));
        LeakAssert.AllocatesAtMost(Block, Allocate);
    }

    [Test(AllRuntimes = true)]
    public static void A_failure_names_the_bodys_type_and_line_and_not_those_of_a_noisy_thread()
    {
        using var noise = new Noise();
        int line = 0;
        string message = Verdict.Throws<MemoryLeakException>(() => LeakAssert.AllocatesAtMostAsync(100, async () =>
        {
            await Task.Yield();
            (_sink, line) = (new Guid[1000], Line());
        })).Message;
        Assert.True(Regex.IsMatch(message, $@"calls:\s+\d+% \S*Guid\[\].*from:\s+\d+% \S*AllocationTests.cs:{line} ", RegexOptions.Singleline), message);
        Verdict.Lacks("decimal", message);
    }

    [Test(AllRuntimes = true)]
    public static void The_runtimes_cache_of_casts_does_not_grow_in_a_body()
    {
        Type[] types = [.. typeof(object).Assembly.ExportedTypes.Where(type => type.IsClass && !type.IsGenericType).TakeLast(100)];
        int related = 0;
        void Cast(int count)
        {
            for (int pair = 0; pair < count; pair++)
            {
                related += types[pair / types.Length].IsAssignableFrom(types[pair % types.Length]) ? 1 : 0;
            }
        }

        Cast(2);
        LeakAssert.AllocatesAtMost(1024, () => Cast(types.Length * types.Length), new() { AllowRerun = false });
        Assert.True(related >= types.Length, related);
    }

    [Test]
    public static void Warm_up_calls_are_not_counted_and_a_body_runs_again_only_where_that_is_allowed()
    {
        int calls = 0;
        void FirstOnly() => _sink = calls++ == 0 ? new byte[10_000] : null;
        string Failure(Action body, AllocationCheckOptions? options) => Assert.Throws<MemoryLeakException>(() => LeakAssert.AllocatesAtMost(0, body, options)).Message;
        Assert.Equal("The body allocated 10,024 bytes, over its limit of 0.", Failure(FirstOnly, new() { AllowRerun = false }));
        Assert.Equal(1, calls);
        calls = 0;
        Assert.Contains("set WarmUpCalls", Failure(FirstOnly, null));
        calls = 0;
        LeakAssert.AllocatesAtMost(0, FirstOnly, new() { WarmUpCalls = 1 });
        calls = 0;
        Assert.Contains("FormatException", Failure(() => _sink = calls++ == 0 ? new byte[1] : throw new FormatException(), null));
    }

    [Test]
    public static void What_could_not_be_counted_is_no_pass()
    {
        Action asyncVoid = async () => await Task.Yield();
        Assert.Throws<ArgumentException>(() => LeakAssert.AllocatesAtMost(0, asyncVoid));
        Assert.Contains("ends in Async", Assert.Throws<ArgumentException>(() => LeakAssert.AllocatesAtMost(0, async () => await Task.Yield())).Message);
        Assert.Throws<ArgumentOutOfRangeException>(() => LeakAssert.AllocatesAtMost(-1, Allocate));
        Assert.Throws<InvalidOperationException>(() => LeakAssert.AllocatesAtMost(1 << 20, () => LeakAssert.AllocatesAtMost(1 << 20, Allocate)));
        using var running = new Barrier(2);
        Assert.Throws<InconclusiveLeakCheckException>(() => LeakAssert.AllocatesAtMost(1 << 20, () =>
        {
            new Thread(() => Array.ForEach([1, 2], _ => running.SignalAndWait())).Start();
            running.SignalAndWait();
        }));
        running.SignalAndWait();
    }

    private static void Allocate() => _sink = new byte[10_000];

    private static int Line([CallerLineNumber] int line = 0) => line;

    private static async Task<long> Count(Func<AllocationCheckOptions, Task> check)
    {
        try
        {
            await check(new() { AllowRerun = false });
            return 0;
        }
        catch (MemoryLeakException failure)
        {
            return long.Parse(Regex.Match(failure.Message, @"[\d,]+").Value, NumberStyles.AllowThousands, CultureInfo.InvariantCulture);
        }
    }

    /// <summary>Allocates, and starts collections of every kind.</summary>
    private sealed class Noise : IDisposable
    {
        private readonly Thread _thread;
        private volatile bool _ends;

        public Noise() => (_thread = new Thread(() =>
        {
            object[] kept = new object[100_000];
            for (int i = 0; !_ends; i++)
            {
                kept[i % kept.Length] = new decimal[4];
                if (i % 50_000 == 0)
                {
                    GC.Collect(2, GCCollectionMode.Forced, blocking: false);
                }
            }
        })).Start();

        public void Dispose()
        {
            _ends = true;
            _thread.Join();
        }
    }
}
