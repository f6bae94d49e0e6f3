using System.Collections.Concurrent;

namespace Gallery;

// No leak: until a GC finds their dead owners, the values and timers only look alive.

internal sealed class ShortLivedBags : Case
{
    protected override void Operate(int number) => new ConcurrentBag<Draft>().Add(new Draft());
}

internal sealed class DroppedTimers : Case
{
    protected override void Operate(int number) => _ = new Timer(static _ => { }, new Draft(), TimeSpan.FromHours(1), TimeSpan.FromHours(1));
}
