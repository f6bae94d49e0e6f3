using System.Diagnostics.Metrics;

namespace Memory.Introspect.AspNetCore;

/// <summary>The instruments. A gauge has no value until something has measured it, since zero would look like a reading.</summary>
internal sealed class WatcherMetrics
{
    private const int LabelledSuspects = 5;
    private const int LongestLabel = 128;

    /// <summary>Exporters keep a series for each label that they have ever seen.</summary>
    private const int MostLabelsEver = 20;

    private readonly Dictionary<string, KeyValuePair<string, object?>[]> _labelsById = [];
    private readonly Counter<long> _captures;
    private readonly Histogram<double> _pauses;

    public WatcherMetrics(IMeterFactory meters, WatcherMonitor monitor)
    {
        Meter meter = meters.Create("Memory.Introspect");
        _captures = meter.CreateCounter<long>("memory_introspect.captures", "{capture}", "Captures that have ended.");
        _pauses = meter.CreateHistogram<double>("memory_introspect.capture.pause", "s", "How long a capture paused the process.");
        Gauge("heap.objects", "{object}", "Live objects in the latest heap capture.", () => monitor.Heap?.Objects);
        Gauge("heap.size", "By", "Live bytes in the latest heap capture.", () => monitor.Heap?.Bytes);
        Gauge("memory.usage", "By", "The memory in use at the latest reading.", () => monitor.Memory?.UsedBytes);
        Gauge("memory.limit", "By", "The container's memory limit.", () => monitor.Memory?.LimitBytes);
        Gauge("suspects", "{suspect}", "Leak suspects of the latest analysis.", () => monitor.Suspects.Count);
        meter.CreateObservableGauge("memory_introspect.suspect.retained", () => Measure(monitor.Suspects), "By", "What the largest leak suspects keep alive.");

        void Gauge(string name, string unit, string description, Func<long?> read) => meter.CreateObservableGauge(
            $"memory_introspect.{name}", () => read() is { } value ? [new Measurement<long>(value)] : Array.Empty<Measurement<long>>(), unit, description);
    }

    public void CountCapture(string kind, bool success, TimeSpan pause)
    {
        KeyValuePair<string, object?> kindLabel = new("kind", kind);
        _captures.Add(1, kindLabel, new("outcome", success ? "success" : "failure"));
        if (pause > TimeSpan.Zero)
        {
            _pauses.Record(pause.TotalSeconds, kindLabel);
        }
    }

    private List<Measurement<long>> Measure(IReadOnlyList<LeakSuspect> suspects)
    {
        List<Measurement<long>> measurements = [];
        long others = 0;
        lock (_labelsById)
        {
            foreach (LeakSuspect suspect in suspects)
            {
                if (measurements.Count < LabelledSuspects && LabelsOf(suspect) is { } labels)
                {
                    measurements.Add(new(suspect.RetainedBytes, labels));
                }
                else
                {
                    others += suspect.RetainedBytes;
                }
            }
        }

        if (others > 0)
        {
            measurements.Add(new(others, Labels("other", "other")));
        }

        return measurements;
    }

    private KeyValuePair<string, object?>[]? LabelsOf(LeakSuspect suspect)
    {
        if (!_labelsById.TryGetValue(suspect.Id, out KeyValuePair<string, object?>[]? labels) && _labelsById.Count < MostLabelsEver)
        {
            labels = _labelsById[suspect.Id] = Labels(suspect.Id, suspect.DisplayName[..Math.Min(suspect.DisplayName.Length, LongestLabel)]);
        }

        return labels;
    }

    private static KeyValuePair<string, object?>[] Labels(string id, string type) => [new("id", id), new("type", type)];
}
