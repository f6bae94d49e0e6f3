using System.Diagnostics.Tracing;

namespace Memory.Introspect.Testing;

/// <summary>Counts what one call allocates. It flows with the call's execution context, and reads each thread's own counter as that comes and goes.</summary>
/// <param name="activity">Marks the runtime's events on those threads, unless it is empty.</param>
internal sealed class AllocationMeter(Guid activity = default)
{
    private const int PatienceMs = 5000;

    private static readonly AsyncLocal<AllocationMeter?> Current = new(static change =>
    {
        _ = Leave();
        change.CurrentValue?.Enter();
    });

    [ThreadStatic]
    private static (AllocationMeter? Meter, long Start, Guid OuterActivity) _onThread;

    private readonly Guid _activity = activity;
    private long _bytes;
    private int _threads;
    private volatile bool _hasEnded;

    internal static bool IsRunning => Current.Value is { _hasEnded: false };

    internal async Task<long> MeasureAsync<T>(Func<T> body, Caller caller)
    {
        try
        {
            Task running = Start(body, caller.Blocks);

            // The count ends on the thread that ends the body, before anything is allocated to resume the check.
            await caller.WaitFor(running.ContinueWith(_ => _hasEnded = true, CancellationToken.None, TaskContinuationOptions.ExecuteSynchronously, TaskScheduler.Default));
            await running;
        }
        finally
        {
            _hasEnded = true;
        }

        return SpinWait.SpinUntil(() => Volatile.Read(ref _threads) == 0, PatienceMs)
            ? Interlocked.Read(ref _bytes)
            : throw new InconclusiveLeakCheckException("The body left a thread running, whose allocations cannot be read. Wait for that thread in the body, or start it before the check.");
    }

    /// <summary>Gives the meter that was counting.</summary>
    private static AllocationMeter? Leave()
    {
        long now = GC.GetAllocatedBytesForCurrentThread();
        (AllocationMeter? meter, long start, Guid outer) = _onThread;
        if (meter is not null)
        {
            _onThread = default;
            if (meter._activity != Guid.Empty)
            {
                EventSource.SetCurrentThreadActivityId(outer);
            }

            Interlocked.Add(ref meter._bytes, now - start);
            Interlocked.Decrement(ref meter._threads);
        }

        return meter;
    }

    private void Enter()
    {
        if (_hasEnded)
        {
            return;
        }

        Interlocked.Increment(ref _threads);
        _onThread.Meter = this;
        if (_activity != Guid.Empty)
        {
            EventSource.SetCurrentThreadActivityId(_activity, out _onThread.OuterActivity);
        }

        _onThread.Start = GC.GetAllocatedBytesForCurrentThread();
    }

    private Task Start<T>(Func<T> body, bool blocks)
    {
        SynchronizationContext? context = SynchronizationContext.Current;
        try
        {
            T result;
            SynchronizationContext.SetSynchronizationContext(context is null || blocks ? context : new UncountedPosts(context));
            try
            {
                Current.Value = this;
                result = body();
            }
            finally
            {
                // Setting the value allocates.
                _ = Leave();
                Current.Value = null;
            }

            return Body.Awaited(result);
        }
        finally
        {
            SynchronizationContext.SetSynchronizationContext(context);
        }
    }

    /// <summary>What a test framework's context allocates to pass each continuation on is not the body's.</summary>
    private sealed class UncountedPosts(SynchronizationContext inner) : SynchronizationContext
    {
        public override void Post(SendOrPostCallback d, object? state)
        {
            AllocationMeter? meter = Leave();
            try
            {
                PassOn(d, state);
            }
            finally
            {
                meter?.Enter();
            }
        }

        public override void Send(SendOrPostCallback d, object? state) => inner.Send(d, state);

        public override void OperationStarted() => inner.OperationStarted();

        public override void OperationCompleted() => inner.OperationCompleted();

        public override SynchronizationContext CreateCopy() => this;

        // A method of its own, or its closure would be made before the meter stops.
        private void PassOn(SendOrPostCallback callback, object? state) => inner.Post(_ =>
        {
            SynchronizationContext? own = Current;
            SetSynchronizationContext(this);
            try
            {
                callback(state);
            }
            finally
            {
                SetSynchronizationContext(own);
            }
        }, null);
    }
}
