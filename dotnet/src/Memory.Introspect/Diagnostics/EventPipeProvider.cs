using System.Diagnostics.Tracing;

namespace Memory.Introspect.Diagnostics;

/// <summary>A source of events, and which of them a session wants.</summary>
public sealed class EventPipeProvider
{
    /// <summary>Names a provider. The default keywords select the events that have none of their own.</summary>
    public EventPipeProvider(string name, EventLevel eventLevel, long keywords = 0xF00000000000, IDictionary<string, string>? arguments = null)
    {
        ArgumentNullException.ThrowIfNull(name);
        Name = name;
        EventLevel = eventLevel;
        Keywords = keywords;
        Arguments = arguments;
    }

    /// <summary>The name of an <see cref="EventSource"/>, or of one of the runtime's providers.</summary>
    public string Name { get; }

    /// <summary>The most detailed level to send.</summary>
    public EventLevel EventLevel { get; }

    /// <summary>The groups of events to send, as bits.</summary>
    public long Keywords { get; }

    /// <summary>Settings that the provider reads, such as <c>EventCounterIntervalSec</c>.</summary>
    public IDictionary<string, string>? Arguments { get; }

    /// <summary>Whether both ask for the same.</summary>
    public static bool operator ==(EventPipeProvider? left, EventPipeProvider? right) => Equals(left, right);

    /// <summary>Whether they differ.</summary>
    public static bool operator !=(EventPipeProvider? left, EventPipeProvider? right) => !Equals(left, right);

    /// <inheritdoc/>
    public override bool Equals(object? obj) => obj is EventPipeProvider other && other.ToString() == ToString();

    /// <inheritdoc/>
    public override int GetHashCode() => ToString().GetHashCode(StringComparison.Ordinal);

    /// <summary><c>NAME:KEYWORDS:LEVEL</c>, followed by <c>:KEY=VALUE;...</c> if it has arguments.</summary>
    public override string ToString()
    {
        static string Quoted(string text) => text.AsSpan().IndexOfAny(';', '=') < 0 ? text : $"\"{text}\"";
        string settings = Arguments is null ? "" : ":" + string.Join(';', Arguments.Select(pair => $"{Quoted(pair.Key)}={Quoted(pair.Value)}"));
        return $"{Name}:0x{Keywords:X16}:{(uint)EventLevel}{settings}";
    }
}
