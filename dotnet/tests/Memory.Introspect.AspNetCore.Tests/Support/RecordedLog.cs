using System.Collections.Concurrent;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore.Tests;

/// <summary>Keeps each message under its event's name.</summary>
internal sealed class RecordedLog : ILoggerProvider, ILogger
{
    private readonly ConcurrentQueue<(string? Event, string Text)> _lines = new();
    private readonly ConcurrentQueue<(string? Event, Dictionary<string, object?> Fields)> _fields = new();

    public string[] this[string eventName] => [.. _lines.Where(line => line.Event == eventName).Select(line => line.Text)];

    public Dictionary<string, object?>[] FieldsOf(string eventName) => [.. _fields.Where(line => line.Event == eventName).Select(line => line.Fields)];

    /// <summary>Blocks until the event has been logged <paramref name="times"/> times, and returns that message.</summary>
    public string Await(string eventName, int times = 1)
    {
        Assert.Eventually(() => this[eventName].Length >= times ? null : $"No {eventName} in: {string.Join('\n', _lines)}");
        return this[eventName][times - 1];
    }

    /// <summary>Whether it comes as a suspect depends on whether a baseline was taken in time.</summary>
    public string AwaitHolder()
    {
        Await("FilesSaved");
        return string.Join('\n', this["Suspect"].Concat(this["LargestHolder"]));
    }

    public ILogger CreateLogger(string categoryName) => this;

    public bool IsEnabled(LogLevel logLevel) => true;

    public IDisposable? BeginScope<TState>(TState state)
        where TState : notnull => null;

    public void Log<TState>(LogLevel logLevel, EventId eventId, TState state, Exception? exception, Func<TState, Exception?, string> formatter)
    {
        _fields.Enqueue((eventId.Name, FieldsIn(state)));
        _lines.Enqueue((eventId.Name, formatter(state, exception)));
    }

    public void Dispose()
    {
    }

    /// <summary>In the generic method, its lambda would have a static constructor for each shape of line, which a full heap could break.</summary>
    private static Dictionary<string, object?> FieldsIn(object? state) => (state as IEnumerable<KeyValuePair<string, object?>> ?? []).DistinctBy(it => it.Key).ToDictionary();
}
