using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>Which counters to read, and how often.</summary>
public sealed class CounterOptions
{
    /// <summary>
    /// EventSources and meters, as <c>Provider,Provider[name,name]</c>. A prefix of <c>EventCounters\</c> or <c>Meters\</c>
    /// reads only that kind. The default is <c>System.Runtime</c>.
    /// </summary>
    public string? Counters { get; set; }

    /// <summary>The time between values. The default is 1.</summary>
    public int? RefreshIntervalInSeconds { get; set; }

    /// <summary>The most histograms that the target tracks, each set of tags counting as one. The default is 10.</summary>
    public int? MaxHistograms { get; set; }

    /// <summary>The most time series that the target tracks, each set of tags counting as one. The default is 1,000.</summary>
    public int? MaxTimeSeries { get; set; }

    internal void WriteTo(Request request)
    {
        request.WriteString("counters", Counters ?? "");
        WriteIfSet("refreshIntervalSeconds", RefreshIntervalInSeconds, nameof(RefreshIntervalInSeconds));
        WriteIfSet("maxHistograms", MaxHistograms, nameof(MaxHistograms));
        WriteIfSet("maxTimeSeries", MaxTimeSeries, nameof(MaxTimeSeries));

        void WriteIfSet(string field, int? value, string name)
        {
            Arguments.RequirePositive(value, name);
            if (value is { } number)
            {
                request.WriteNumber(field, number);
            }
        }
    }
}
