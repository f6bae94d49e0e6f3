using System.Diagnostics;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>
/// Work that only a timer sees rightly, beside <c>--idle</c> threads. <c>--mode</c> is short (75/25 in two methods with no loop
/// and no frame), loop (one that is compiled again as it runs), library (in the framework, from an async lambda) or hostile.
/// </summary>
[Scenario("timer")]
internal static class TimerScenario
{
    private static readonly long[] Rounds = new long[4];
    private static ulong s_state = 1;
    private static TaskCompletionSource<string>? s_asked;

    public static void Run(Arguments arguments)
    {
        for (int index = 0; index < arguments.Number("--idle", 0); index++)
        {
            Background.Start("idle", () => Thread.Sleep(Timeout.Infinite));
        }

        Action[] work = arguments.Text("--mode") switch
        {
            "loop" => [CallEndlessLoop],
            "library" => [CallLibrary],
            "hostile" => [CatchNullDereferences, Collect, ChurnThreads, StartChild],
            _ => [CallShortMethods],
        };
        foreach ((Action step, int index) in work.Select((step, index) => (step, index)))
        {
            Background.Repeat("work", () =>
            {
                step();
                long rounds = Interlocked.Increment(ref Rounds[index]);

                // Another thread would read this one's time as of its last tick.
                Interlocked.Exchange(ref s_asked, null)?.SetResult($"{rounds} {ProcessNanoseconds()}");
            });
        }

        OwnProfile? profile = null;
        new Commands()
            .On("rounds", _ => string.Join(' ', Rounds.Take(work.Length)))
            .On("spent", _ =>
            {
                var asked = new TaskCompletionSource<string>();
                Volatile.Write(ref s_asked, asked);
                return asked.Task.Result;
            })
            .On("sample", sampler => profile = new OwnProfile(sampler))
            .On("stop", _ =>
            {
                profile?.Dispose();
                return "stopped";
            })
            .Serve();
    }

    private static long ProcessNanoseconds()
    {
        const int ProcessClock = 2;
        long[] time = new long[2];
        _ = clock_gettime(ProcessClock, time);
        return (time[0] * 1_000_000_000) + time[1];
    }

    [DllImport("libc")]
    private static extern int clock_gettime(int clock, [Out] long[] time);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void CallShortMethods()
    {
        ulong state = s_state;
        for (int round = 0; round < 1000; round++)
        {
            state = Short25(Short75(state));
        }

        s_state = state;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static ulong Short75(ulong state) => Mix(Mix(Mix(Mix(Mix(Mix(Mix(Mix(Mix(Mix(Mix(Mix(state))))))))))));

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static ulong Short25(ulong state) => Mix(Mix(Mix(Mix(state))));

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static ulong Mix(ulong state)
    {
        state *= (state >> 7) | 1;
        state *= (state >> 11) | 1;
        state *= (state >> 13) | 1;
        state *= (state >> 17) | 1;
        state *= (state >> 19) | 1;
        state *= (state >> 23) | 1;
        state *= (state >> 29) | 1;
        return state * ((state >> 31) | 1);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void CallEndlessLoop() => EndlessLoop();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void EndlessLoop()
    {
        for (ulong state = 1; state != 0; state = (state * 6364136223846793005) | 1)
        {
            s_state = state;
        }
    }

    private static void CallLibrary() => Task.Run(async () =>
    {
        await Task.Yield();
        await PowerAsync();
    }).Wait();

    private static async Task PowerAsync()
    {
        await Task.Yield();
        BigInteger power = BigInteger.Pow(7, 200_000); // The hot line.
        s_state += (ulong)power.Sign;
    }

    private static void CatchNullDereferences()
    {
        try
        {
            s_state += (ulong)Nothing()!.Length;
        }
        catch (NullReferenceException)
        {
            s_state++;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static string? Nothing() => null;

    private static void Collect()
    {
        GC.KeepAlive(Enumerable.Range(0, 5000).Select(size => new byte[size % 200]).ToList());
        GC.Collect();
        Thread.Sleep(5);
    }

    private static void ChurnThreads()
    {
        var thread = new Thread(CallShortMethods);
        thread.Start();
        thread.Join();
    }

    private static void StartChild()
    {
        using var child = Process.Start("true");
        child.WaitForExit();
        Thread.Sleep(20);
    }
}
