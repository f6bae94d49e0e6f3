using Memory.Introspect.Interop;
using Microsoft.Extensions.Hosting;

namespace Memory.Introspect.AspNetCore;

/// <summary>
/// A watcher's own thread, since a sick process's pool may be starved. Nothing escapes it, even while no
/// memory is left for an exception's message: that would end the process, or stop the host.
/// </summary>
internal abstract class WatcherThread(string name) : BackgroundService
{
    private static readonly TimeSpan MemoryWait = TimeSpan.FromSeconds(1);

    private WaitHandle? _stopped;
    private Exception? _unreported;
    private string? _lastReported;

    public sealed override Task StartAsync(CancellationToken cancellationToken)
    {
        // Before the app begins its work, which could take all memory while the thread sets itself up.
        Guarded(Rehearsal.Run);
        return base.StartAsync(cancellationToken);
    }

    protected sealed override Task ExecuteAsync(CancellationToken stoppingToken)
    {
        var ended = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        _stopped = stoppingToken.WaitHandle;
        (Action watch, Action end) = (() => Watch(stoppingToken), ended.SetResult);
        if (Guarded(() => new Thread(Run) { IsBackground = true, Name = name }.Start()) is not null)
        {
            end();
        }

        return ended.Task;

        void Run()
        {
            while (Guarded(watch) is { } error && Scarcity.IsOutOfMemory(error) && Rest(MemoryWait))
            {
                // It had not yet set itself up.
            }

            Guarded(end);
        }
    }

    /// <summary>Runs until the host stops.</summary>
    protected abstract void Watch(CancellationToken stopping);

    protected abstract void Report(Exception error);

    /// <summary>False once the host stops.</summary>
    protected bool Rest(TimeSpan time)
    {
        try
        {
            return !_stopped!.WaitOne(time);
        }
        catch (ObjectDisposedException)
        {
            return false;
        }
        catch (OutOfMemoryException)
        {
            // A thread's first wait takes memory, and sleeping does not.
            Thread.Sleep(MemoryWait);
            return true;
        }
    }

    /// <summary>Reports what the step throws, unless that repeats the last report, and returns it. A lack of memory is reported once it is over.</summary>
    protected Exception? Guarded(Action step)
    {
        Exception? failure = null;
        try
        {
            step();
        }
        catch (Exception error)
        {
            failure = error;
        }

        _unreported = failure ?? _unreported;
        if (_unreported is null || (failure is not null && Scarcity.IsOutOfMemory(failure)))
        {
            _lastReported = null;
            return failure;
        }

        try
        {
            Scarcity.RequireMemory();
            if (_unreported.Message != _lastReported && Rest(TimeSpan.Zero))
            {
                Report(_unreported);
            }

            (_unreported, _lastReported) = (null, failure?.Message);
        }
        catch (Exception)
        {
            // With no memory, or a logger that throws, the report waits for the next step.
        }

        return failure;
    }
}
