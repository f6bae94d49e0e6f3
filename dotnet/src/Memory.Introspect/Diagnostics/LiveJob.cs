using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>
/// A job that is used while it runs. The native library never calls back, so its state is polled.
/// With <c>blocking</c>, a method waits on the calling thread, and its task is complete when it returns.
/// </summary>
internal sealed class LiveJob : IDisposable
{
    private const int PollIntervalMs = 5;

    private readonly JobHandle _job;

    private LiveJob(JobHandle job) => _job = job;

    internal bool IsDisposed => _job.IsClosed;

    internal static async Task<LiveJob> StartAsync(Request request, string readyPhase, bool blocking, CancellationToken token)
    {
        token.ThrowIfCancellationRequested();
        var job = new LiveJob(JobHandle.Start(request));
        try
        {
            await job.ReachAsync(readyPhase, blocking, token).ConfigureAwait(false);
            return job;
        }
        catch
        {
            job.Dispose();
            throw;
        }
    }

    public void Dispose() => _job.Dispose();

    internal void Cancel() => _job.Cancel();

    /// <summary>Ends when the job is in that phase, or has succeeded. With null, only the second.</summary>
    internal async Task ReachAsync(string? phase, bool blocking, CancellationToken token)
    {
        while (!HasSucceeded() && (phase is null || Phase() != phase))
        {
            await PauseAsync(blocking, token).ConfigureAwait(false);
        }
    }

    /// <summary>Copies what the job has handed out from <paramref name="offset"/> on, and frees what lies before.</summary>
    internal int Read(long offset, Span<byte> destination) => _job.Read("live\0"u8, offset, destination);

    /// <summary>False while it runs. A failure is thrown.</summary>
    internal bool HasSucceeded()
    {
        if (!_job.Wait(0))
        {
            return false;
        }

        return JobOutcome.ErrorOf(Report()) is { } error ? throw DiagnosticsClientException.For(error, default) : true;
    }

    internal Task PauseAsync(bool blocking, CancellationToken token)
    {
        if (!blocking)
        {
            return Task.Delay(PollIntervalMs, token);
        }

        _job.Wait(PollIntervalMs);
        return Task.CompletedTask;
    }

    private string Phase() => Report().Field("progress").Text("phase");

    private Json Report()
    {
        byte[] buffer = new byte[256];
        return _job.Report(ref buffer);
    }
}
