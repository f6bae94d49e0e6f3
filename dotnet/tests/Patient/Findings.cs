using Microsoft.Extensions.Logging;

namespace Patient;

/// <summary>Waits for the line with which the heap watcher ends a capture, and keeps the first holder that it names.</summary>
internal sealed class Findings : ILoggerProvider, ILogger
{
    public TaskCompletionSource<string> First { get; } = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public string? Holder { get; private set; }

    public ILogger CreateLogger(string categoryName) => this;

    public bool IsEnabled(LogLevel logLevel) => true;

    public IDisposable? BeginScope<TState>(TState state)
        where TState : notnull => null;

    public void Log<TState>(LogLevel logLevel, EventId eventId, TState state, Exception? exception, Func<TState, Exception?, string> formatter)
    {
        string line = formatter(state, exception);
        if (eventId.Id is 120)
        {
            Console.WriteLine(line);
        }

        Holder ??= eventId.Id is 101 or 117 ? line : null;
        string? outcome = eventId.Id switch
        {
            107 => "ok",
            103 => "Outside",
            106 => "OverBudget",
            110 or 114 => "Internal",
            _ => null,
        };
        _ = outcome is not null && First.TrySetResult($"{outcome} {line}");
    }

    public void Dispose()
    {
    }
}
