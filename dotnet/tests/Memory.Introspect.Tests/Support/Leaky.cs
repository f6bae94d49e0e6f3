using System.Runtime.CompilerServices;

namespace Memory.Introspect.Tests;

/// <summary>A known leak in the test's own process: subscribers of a static event, each with a buffer.</summary>
internal static class Leaky
{
    public const int Step = 500;
    public const int BufferBytes = 8_000;

    private static event Action? Changed;

    public static MemoryGraph GrowAndCapture()
    {
        Grow();
        return Assert.Succeeded(Self.Capture());
    }

    public static HeapSummary GrowAndSummarize()
    {
        using MemoryGraph graph = GrowAndCapture();
        return graph.Summarize();
    }

    // Not inlined, so that no stack slot of the caller holds a subscriber.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Grow()
    {
        for (int i = 0; i < Step; i++)
        {
            Changed += new Subscriber().Receive;
        }

        Changed?.Invoke();
    }
}

internal sealed class Subscriber
{
    private readonly byte[] _buffer = new byte[Leaky.BufferBytes];

    public void Receive() => _buffer[0]++;
}
