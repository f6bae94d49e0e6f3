using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>
/// Spends its CPU 75/25 in two methods, beside <c>--idle</c> threads that sleep, join and wait for a lock.
/// <c>--mode</c> is steady, turns (of 50 ms with sleep), pool, native, deep, locks, socket or brief (a new thread for each piece of work).
/// </summary>
[Scenario("cpu")]
internal static class CpuScenario
{
    private const int Steps = 700_000;
    private static readonly object HeldLock = new();
    private static ulong s_state = 1;

    public static void Run(Arguments arguments)
    {
        Monitor.Enter(HeldLock);
        Thread main = Thread.CurrentThread;
        Action[] waits = [() => Thread.Sleep(Timeout.Infinite), main.Join, () => Monitor.Enter(HeldLock)];
        for (int index = 0; index < arguments.Number("--idle", 0); index++)
        {
            Start(waits[index % waits.Length]);
        }

        Action[] work = arguments.Text("--mode") switch
        {
            "turns" => [WorkThenSleep],
            "pool" => [StartOnPool],
            "native" => [() => Hot75(), BusyInNativeCode, BlockedInNativeCode],
            "deep" => [() => Recurse(150)],
            "locks" => [LockThenSleep],
            "socket" => [() => WorkFor(50), WaitForConnection],
            "brief" => [WorkOnNewThread],
            _ => [() => WorkFor(50)],
        };
        Array.ForEach(work, Start);
        new Commands().Serve();
    }

    private static void Start(Action repeated) => Background.Repeat("cpu", repeated);

    private static void WorkThenSleep()
    {
        WorkFor(50);
        Thread.Sleep(50);
    }

    private static void LockThenSleep()
    {
        for (int round = 0; round < 30_000; round++)
        {
            // A hash code takes the header's room for a lock, so this one needs the runtime's help.
            object gate = new();
            _ = gate.GetHashCode();
            lock (gate)
            {
                s_state++;
            }
        }

        Nap();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Nap() => _ = usleep(20_000);

    private static void WaitForConnection()
    {
        using var listener = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp);
        listener.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        listener.Listen();
        listener.AcceptAsync().Result.Dispose();
    }

    private static void StartOnPool()
    {
        _ = Task.Run(async () =>
        {
            while (true)
            {
                WorkFor(50);
                await Task.Delay(2);
            }
        });
        Thread.Sleep(Timeout.Infinite);
    }

    private static void WorkOnNewThread()
    {
        var thread = new Thread(() => WorkFor(15));
        thread.Start();
        thread.Join();
    }

    private static void WorkFor(int milliseconds)
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < milliseconds;)
        {
            Hot75();
            Hot25();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Hot75() => s_state = Mix(s_state, 3 * Steps);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Hot25() => s_state = Mix(s_state, Steps);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static ulong Mix(ulong state, int steps)
    {
        for (int step = 0; step < steps; step++)
        {
            state = (state ^ (state >> 29)) * 6364136223846793005;
        }

        return state;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private static void Recurse(int depth)
    {
        if (depth == 0)
        {
            WorkFor(50);
            return;
        }

        Recurse(depth - 1);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void BusyInNativeCode()
    {
        const int Size = 8 << 20;
        nint block = Marshal.AllocHGlobal(Size);
        for (int round = 0; round < 1000; round++)
        {
            _ = memset(block, round, Size);
        }

        Marshal.FreeHGlobal(block);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void BlockedInNativeCode() => _ = sleep(1000);

    [DllImport("libc")]
    private static extern nint memset(nint block, int value, nuint size);

    [DllImport("libc")]
    private static extern uint sleep(uint seconds);

    [DllImport("libc")]
    private static extern int usleep(uint microseconds);
}
