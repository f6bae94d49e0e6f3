using System.Diagnostics;
using Memory.Introspect.Interop;

namespace Memory.Introspect.Diagnostics;

/// <summary>A port that any number of runtimes connect to, when their <c>DOTNET_DiagnosticPorts</c> names it. It is thread-safe.</summary>
public sealed class ReversedDiagnosticsServer : IDisposable, IAsyncDisposable
{
    private readonly string _address;
    private readonly object _gate = new();
    private readonly byte[] _line = new byte[4096];
    private LiveJob? _job;
    private long _offset;
    private bool _isDisposed;

    /// <summary>A server at a socket's path, or on Windows a pipe's name. It listens from <see cref="Start"/> on.</summary>
    public ReversedDiagnosticsServer(string address)
    {
        _address = DiagnosticsClient.FullPort(address);
        NativeMethods.EnsureUsable();
    }

    /// <summary>Creates the socket, which only this user can open. One that a dead process left there is replaced.</summary>
    /// <exception cref="DiagnosticsClientException">The path is in use, or cannot be created.</exception>
    public void Start()
    {
        lock (_gate)
        {
            ThrowIfDisposed();
            var request = new Request("listen", writer => writer.WriteString("path", _address));
            _job ??= LiveJob.StartAsync(request, "listening", blocking: true, default).GetAwaiter().GetResult();
        }
    }

    /// <summary>Waits for the next runtime. Each is returned once, however often it connects.</summary>
    /// <exception cref="TimeoutException">None came in time.</exception>
    public IpcEndpointInfo Accept(TimeSpan timeout) => AcceptAsync(timeout, blocking: true, default).GetAwaiter().GetResult();

    /// <summary>Waits for the next runtime, with no time limit. Each is returned once, however often it connects.</summary>
    public Task<IpcEndpointInfo> AcceptAsync(CancellationToken token) => AcceptAsync(Timeout.InfiniteTimeSpan, blocking: false, token);

    /// <summary>Stops listening and removes the socket, or leaves that to the last session or capture that still uses it.</summary>
    public void Dispose() => CloseAsync(blocking: true).GetAwaiter().GetResult();

    /// <inheritdoc cref="Dispose"/>
    public ValueTask DisposeAsync() => new(CloseAsync(blocking: false));

    private async Task<IpcEndpointInfo> AcceptAsync(TimeSpan timeout, bool blocking, CancellationToken token)
    {
        for (var waited = Stopwatch.StartNew(); ;)
        {
            token.ThrowIfCancellationRequested();
            LiveJob job;
            lock (_gate)
            {
                ThrowIfDisposed();
                job = _job ?? throw new InvalidOperationException("Call Start before accepting.");
                if (Array.IndexOf(_line, (byte)'\n', 0, job.Read(_offset, _line)) is var end and >= 0)
                {
                    _offset += end + 1;
                    return new IpcEndpointInfo(new Json(_line));
                }
            }

            if (timeout != Timeout.InfiniteTimeSpan && waited.Elapsed >= timeout)
            {
                throw new TimeoutException($"No new runtime connected within {timeout}. Start the app as this user with DOTNET_DiagnosticPorts={_address}.");
            }

            await job.PauseAsync(blocking, token).ConfigureAwait(false);
        }
    }

    private async Task CloseAsync(bool blocking)
    {
        LiveJob? job;
        lock (_gate)
        {
            (job, _job, _isDisposed) = (_job, null, true);
        }

        if (job is not null)
        {
            using (job)
            {
                job.Cancel();
                await job.ReachAsync(null, blocking, default).ConfigureAwait(false);
            }
        }
    }

    private void ThrowIfDisposed()
    {
        if (_isDisposed)
        {
            throw new ObjectDisposedException(nameof(ReversedDiagnosticsServer));
        }
    }
}
