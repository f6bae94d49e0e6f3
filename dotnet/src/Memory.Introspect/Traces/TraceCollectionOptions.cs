using System.Diagnostics.Tracing;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>
/// What <see cref="MemoryIntrospector.CollectTraceAsync"/> records, and when it stops. Providers, profiles and CLR events add up.
/// With none of them, it records the profiles <c>cpu-sampling</c> and <c>dotnet-common</c>.
/// </summary>
public sealed class TraceCollectionOptions
{
    /// <summary>Providers as dotnet-trace writes them: <c>NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]]</c>.</summary>
    public IList<string> Providers { get; init; } = new List<string>();

    /// <summary>Named sets of providers, such as <c>cpu-sampling</c>, <c>gc-collect</c> and <c>allocations</c>.</summary>
    public IList<string> Profiles { get; init; } = new List<string>();

    /// <summary>The runtime's events by keyword, such as <c>gc+exception</c>.</summary>
    public string? ClrEvents { get; set; }

    /// <summary>The level of <see cref="ClrEvents"/>. Null is <see cref="EventLevel.Informational"/>.</summary>
    public EventLevel? ClrEventLevel { get; set; }

    /// <summary>How long to record. Null records until the stopping event, cancellation or the end of the process.</summary>
    public TimeSpan? Duration { get; set; }

    /// <summary>Whether the runtime lists its methods at the end, which names the stacks. Null is true, except for <c>gc-collect</c> alone.</summary>
    public bool? Rundown { get; set; }

    /// <summary>Stops the trace at an event of this provider, which must be one that is recorded.</summary>
    public string? StoppingEventProviderName { get; set; }

    /// <summary>Narrows the stopping event to those with this name or id.</summary>
    public string? StoppingEventName { get; set; }

    /// <summary>Narrows the stopping event to those with these values: <c>FIELD:VALUE,...</c>.</summary>
    public string? StoppingEventPayloadFilter { get; set; }

    internal void WriteTo(Request writer)
    {
        if (Duration is { } duration)
        {
            if (duration <= TimeSpan.Zero)
            {
                throw Arguments.OutOfRange(nameof(duration), duration, "must be greater than zero");
            }

            writer.WriteNumber("durationMs", (long)Math.Ceiling(duration.TotalMilliseconds));
        }

        if (Rundown is { } rundown)
        {
            writer.WriteBoolean("rundown", rundown);
        }

        writer.WriteStrings("providers", Providers);
        writer.WriteStrings("profiles", Profiles);
        WriteIfSet("clrEvents", ClrEvents);
        WriteIfSet("clrEventLevel", ClrEventLevel?.ToString());
        WriteIfSet("stoppingEventProviderName", StoppingEventProviderName);
        WriteIfSet("stoppingEventName", StoppingEventName);
        WriteIfSet("stoppingEventPayloadFilter", StoppingEventPayloadFilter);

        void WriteIfSet(string name, string? value)
        {
            if (!string.IsNullOrEmpty(value))
            {
                writer.WriteString(name, value);
            }
        }
    }
}
