using Microsoft.Extensions.Logging;

namespace Patient;

/// <summary>Waits for the line with which the heap watcher ends a capture.</summary>
internal sealed class Findings : ILoggerProvider, ILogger
{
    public TaskCompletionSource<string> First { get; } = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public ILogger CreateLogger(string categoryName) => this;

    public bool IsEnabled(LogLevel logLevel) => true;

    public IDisposable? BeginScope<TState>(TState state)
        where TState : notnull => null;

    public void Log<TState>(LogLevel logLevel, EventId eventId, TState state, Exception? exception, Func<TState, Exception?, string> formatter)
    {
        string? outcome = eventId.Id switch
        {
            107 => "ok",
            106 => "OverBudget",
            110 or 114 => "Internal",
            _ => null,
        };
        _ = outcome is not null && First.TrySetResult($"{outcome} {formatter(state, exception)}");
    }

    public void Dispose()
    {
    }
}
