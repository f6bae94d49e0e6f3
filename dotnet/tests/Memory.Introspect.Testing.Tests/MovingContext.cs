using System.Collections.Concurrent;

namespace Memory.Introspect.Testing.Tests;

/// <summary>Runs each continuation on the next of its threads, as xUnit's context may.</summary>
internal sealed class MovingContext : SynchronizationContext
{
    private readonly BlockingCollection<Action>[] _queues = [[], [], [], [], [], [], [], []];
    private int _posts;

    public MovingContext() => Array.ForEach(_queues, queue => new Thread(() =>
    {
        SetSynchronizationContext(this);
        foreach (Action work in queue.GetConsumingEnumerable())
        {
            work();
        }
    })
    { IsBackground = true }.Start());

    public override void Post(SendOrPostCallback d, object? state) => _queues[Interlocked.Increment(ref _posts) % _queues.Length].Add(() => d(state));

    public Task Run(Func<Task> test)
    {
        var started = new TaskCompletionSource<Task>();
        Post(_ => started.SetResult(Start()), null);
        return started.Task.Unwrap();

        async Task Start() => await test();
    }
}
