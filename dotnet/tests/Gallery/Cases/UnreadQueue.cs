using System.Collections.Concurrent;

namespace Gallery;

internal sealed class UnreadQueue : Case
{
    private static readonly ConcurrentQueue<string> Audit = new();

    protected override void Operate(int number)
    {
        Audit.Enqueue(Payload.Text(number));
        if (IsFixed && Audit.Count > Limit)
        {
            Audit.TryDequeue(out _);
        }
    }
}
