using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>A running event session. Read <see cref="EventStream"/> on one thread, and stop the session from another.</summary>
public sealed class EventPipeSession : IDisposable
{
    private readonly LiveJob _job;

    private EventPipeSession(LiveJob job)
    {
        _job = job;
        EventStream = new EventStream(job);
    }

    /// <summary>
    /// The bytes of a <c>.nettrace</c> file. They end when the session is stopped or the process exits.
    /// Up to 16 MB wait here to be read, and the rest in the runtime's buffer.
    /// </summary>
    public Stream EventStream { get; }

    /// <summary>Stops the session, and returns once the runtime has sent all of it. A session that has ended ignores this.</summary>
    /// <exception cref="TimeoutException">The runtime was silent for 30 seconds, as it is while too much of the stream is unread.</exception>
    public void Stop() => StopAsync(blocking: true, default).GetAwaiter().GetResult();

    /// <summary>As <see cref="Stop"/>. Cancelling ends the wait, and the session still stops.</summary>
    public Task StopAsync(CancellationToken cancellationToken) => StopAsync(blocking: false, cancellationToken);

    /// <summary>Stops the session without waiting, and discards what is not yet read.</summary>
    public void Dispose() => EventStream.Dispose();

    internal static async Task<EventPipeSession> StartAsync(Request request, bool blocking, CancellationToken token) =>
        new(await LiveJob.StartAsync(request, "recording", blocking, token).ConfigureAwait(false));

    private async Task StopAsync(bool blocking, CancellationToken token)
    {
        _job.Cancel();
        try
        {
            await _job.ReachAsync("reading", blocking, token).ConfigureAwait(false);
        }
        catch (ObjectDisposedException)
        {
            // A reader that has come to the end of the stream may dispose it first.
        }
    }
}
