namespace Gallery;

/// <summary>A thread for each job, which waits for a second job that never comes.</summary>
internal sealed class IdleThreads : Case
{
    public override int OperationsInALoad => 25;

    protected override void Operate(int number)
    {
        using var started = new SemaphoreSlim(0);
        var thread = new Thread(() =>
        {
            var job = new Job();
            started.Release();
            Thread.Sleep(IsFixed ? 0 : Timeout.Infinite);
            GC.KeepAlive(job);
        })
        { IsBackground = true };
        thread.Start();
        started.Wait();
        if (IsFixed)
        {
            thread.Join();
        }
    }
}

internal sealed class Job : Payload;
