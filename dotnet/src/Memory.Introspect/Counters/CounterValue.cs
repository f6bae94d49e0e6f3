using System.Globalization;
using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>One reading of an EventCounter or of a meter's instrument.</summary>
public sealed class CounterValue
{
    internal CounterValue(Json json)
    {
        Timestamp = DateTimeOffset.Parse(json.Text("timestamp"), CultureInfo.InvariantCulture);
        Provider = json.Text("provider");
        Id = json.Text("id");
        DisplayName = json.Text("name");
        Tags = json.Text("tags");
        MeterTags = json.Text("meterTags");
        InstrumentTags = json.Text("instrumentTags");
        IsRate = json.Text("counterType") == "Rate";
        Value = json.Field("value").AsDouble();
        Total = json.Optional("total")?.AsDouble();
    }

    /// <summary>When the target published it.</summary>
    public DateTimeOffset Timestamp { get; }

    /// <summary>The name of the EventSource or the meter.</summary>
    public string Provider { get; }

    /// <summary>The counter's name in code, such as <c>gc-heap-size</c>.</summary>
    public string Id { get; }

    /// <summary>A name for people, with the unit, such as <c>GC Heap Size (MB)</c>.</summary>
    public string DisplayName { get; }

    /// <summary>The measurement's tags, as <c>key=value,key=value</c>. A histogram has a value for each <c>Percentile</c> tag.</summary>
    public string Tags { get; }

    /// <summary>The tags that the meter was created with.</summary>
    public string MeterTags { get; }

    /// <summary>The tags that the instrument was created with.</summary>
    public string InstrumentTags { get; }

    /// <summary>Whether <see cref="Value"/> is the increase over one interval, and not a level.</summary>
    public bool IsRate { get; }

    /// <summary>The reading.</summary>
    public double Value { get; }

    /// <summary>The sum behind a meter's rate, from .NET 8 on. Otherwise null.</summary>
    public double? Total { get; }

    /// <inheritdoc/>
    public override string ToString() => FormattableString.Invariant($"{Provider} {Id}{(Tags.Length > 0 ? $"[{Tags}]" : "")} = {Value}");
}
