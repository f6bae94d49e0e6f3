namespace Memory.Introspect.Diagnostics;

/// <summary>A client of the runtime at a port, together with the server that it needs, if any.</summary>
public sealed class DiagnosticsClientConnector : IAsyncDisposable
{
    private const string ListenTag = ",listen";

    private readonly ReversedDiagnosticsServer? _server;

    private DiagnosticsClientConnector(string port, ReversedDiagnosticsServer? server)
    {
        Instance = new DiagnosticsClient(port);
        _server = server;
    }

    /// <summary>The client, which works until this is disposed.</summary>
    public DiagnosticsClient Instance { get; }

    /// <summary>With <c>PATH,listen</c>, waits for the first runtime to connect. With <c>PATH</c> or <c>PATH,connect</c>, returns at once.</summary>
    /// <exception cref="OperationCanceledException">The token ended the wait.</exception>
    public static async Task<DiagnosticsClientConnector> FromDiagnosticPort(string diagnosticPort, CancellationToken ct)
    {
        ArgumentNullException.ThrowIfNull(diagnosticPort);
        if (!diagnosticPort.EndsWith(ListenTag, StringComparison.OrdinalIgnoreCase))
        {
            return new(diagnosticPort, null);
        }

        var server = new ReversedDiagnosticsServer(diagnosticPort[..^ListenTag.Length]);
        try
        {
            server.Start();
            return new((await server.AcceptAsync(ct).ConfigureAwait(false)).Endpoint, server);
        }
        catch
        {
            await server.DisposeAsync().ConfigureAwait(false);
            throw;
        }
    }

    /// <summary>Closes the server.</summary>
    public ValueTask DisposeAsync() => _server?.DisposeAsync() ?? default;
}
