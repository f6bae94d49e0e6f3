using System.Runtime.CompilerServices;

namespace Memory.Introspect.Tests;

/// <summary>A thread that keeps a core busy in one known method.</summary>
internal sealed class Spinner : IDisposable
{
    private readonly Thread _thread;
    private volatile bool _stopped;

    /// <param name="step">What <see cref="Run"/> calls over and over. The default is <see cref="Spin"/>.</param>
    public Spinner(Action? step = null)
    {
        _thread = new Thread(() => Run(step ?? Spin)) { IsBackground = true };
        _thread.Start();
    }

    public static long Sink { get; private set; }

    public void Dispose()
    {
        _stopped = true;
        _thread.Join();
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    private static void Spin()
    {
        long value = Sink;
        for (int i = 0; i < 1_000_000; i++)
        {
            value = (value * 31) + i;
        }

        Sink = value;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    private void Run(Action step)
    {
        while (!_stopped)
        {
            step();
        }
    }
}
