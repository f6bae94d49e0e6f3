using System.Collections.Concurrent;

namespace WebApp;

internal sealed record Receipt(int OrderId, byte[] Pdf)
{
    /// <summary>The leak: nothing reads this queue.</summary>
    public static readonly ConcurrentQueue<Receipt> Issued = new();
}
