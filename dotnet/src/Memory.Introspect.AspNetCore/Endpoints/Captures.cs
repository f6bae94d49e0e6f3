using System.Text.Json;
using Memory.Introspect.Interop;
using Microsoft.AspNetCore.Http;

namespace Memory.Introspect.AspNetCore;

/// <summary>Turns each route's parameters into a capture of this process.</summary>
internal sealed class Captures(MemoryIntrospectEndpointOptions options, WatcherMonitor monitor)
{
    /// <summary>A guess for <c>Retry-After</c>, where the request gives no duration.</summary>
    private const int UsualSeconds = 5;

    // The budget bounds a capture, so there is no cap on objects.
    private MemoryIntrospector Introspector => MemoryIntrospector.Create(new() { MemoryBudgetInMB = options.MemoryBudgetInMB, MaxNodeCount = int.MaxValue, HeapCapture = options.HeapCapture, Sampler = options.Sampler });

    public PlannedCapture Heap(IQueryCollection parameters)
    {
        string format = new CaptureQuery(parameters, "format").OneOf("format", "html", "json", "gcdump", "survey");
        HeapForm form = format switch
        {
            "gcdump" => HeapForm.Graph,
            "survey" when options.HeapCapture is HeapCaptureMode.Walk => throw new BadHttpRequestException("A survey needs a snapshot, and HeapCapture is Walk."),
            "survey" => HeapForm.Survey,
            _ => HeapForm.WhicheverFits,
        };
        return new("heap", UsualSeconds, cancellation =>
        {
            using GraphOrSurveyResult result = Introspector.CollectOwnHeap(form, cancellation);
            Finish("heap", result, result.Pause);
            HeapSnapshot heap = result.Heap!;
            monitor.HeapMeasured(result.ObjectCount, heap.TotalSize);
            return format switch
            {
                "html" => Reply.Html(heap.MakePage(null, null, null, "Heap", cancellation)).Named("heap", format),
                "json" => Reply.Json(writer => WriteHeap(result, heap, writer, cancellation)).Named("heap", format),
                _ => Reply.Download("heap", format, heap.Save),
            };
        });
    }

    public PlannedCapture Profile(IQueryCollection parameters)
    {
        var query = new CaptureQuery(parameters, "format", "seconds");
        string format = query.OneOf("format", "html", "json", "nettrace", "pprof");
        int seconds = query.Number("seconds", options.DefaultSeconds, options.MaxSeconds);
        return new("cpu", seconds, cancellation =>
        {
            using SamplingProfileResult result = Introspector.CollectSamplingProfileAsync(Environment.ProcessId, TimeSpan.FromSeconds(seconds), cancellation).GetAwaiter().GetResult();
            Finish("cpu", result, TimeSpan.Zero);
            SamplingProfile profile = result.Profile;
            return format switch
            {
                "html" => Reply.Html(profile.ToHtml("CPU profile", cancellation)).Named("cpu", format),
                "json" => Reply.Json(writer =>
                {
                    CopyFields(new Request("reportProfile", null, profile.Job), writer, cancellation);
                    WriteWarnings(result, writer);
                }).Named("cpu", format),
                "nettrace" => Reply.Download("cpu", "nettrace", profile.SaveToDisk),
                _ => Reply.Download("cpu", "pb.gz", path => profile.Export(path, ProfileFormat.Pprof)),
            };
        });
    }

    public PlannedCapture Dump(IQueryCollection parameters)
    {
        var type = Enum.Parse<Dumper.CollectionType>(new CaptureQuery(parameters, "type").OneOf("type", "heap", "full", "mini", "triage"), ignoreCase: true);
        return new("dump", UsualSeconds, cancellation => Reply.Download("dump", "dmp", path =>
        {
            DumpResult result = Introspector.DumpAsync(Environment.ProcessId, path, type, cancellation).GetAwaiter().GetResult();
            Finish("dump", result, result.Pause);
        }));
    }

    private void Finish(string kind, CaptureResult result, TimeSpan pause)
    {
        monitor.CaptureFinished(kind, result.Success, pause);
        if (!result.Success)
        {
            throw result.Cancelled ? new OperationCanceledException() : result.Exception;
        }
    }

    private static void WriteHeap(GraphOrSurveyResult result, HeapSnapshot heap, Utf8JsonWriter writer, CancellationToken cancellation)
    {
        if (heap is HeapSurvey)
        {
            writer.WriteNumber("objects", result.ObjectCount);
            writer.WriteNumber("bytes", heap.TotalSize);
            writer.WriteStartArray("types");
            var types = Jobs.Run(heap.Use("listTypes"), static outcome => outcome.Result.Field("types").ToList(static type => type), cancellation);
            types.OrderByDescending(type => type.Number("bytes")).ToList().ForEach(type => Copy(type, writer));
            writer.WriteEndArray();
        }
        else
        {
            CopyFields(heap.Analysis("reportHeap", null), writer, cancellation);
        }

        CopyFields(heap.Analysis("findLeaks", null), writer, cancellation, only: "suspects");
        writer.WriteString("heapCapture", result.HeapCapture);
        WriteWarnings(result, writer);
    }

    /// <summary>The library's own JSON is passed on, so that it has the fields that the CLI prints.</summary>
    private static void CopyFields(Request request, Utf8JsonWriter writer, CancellationToken cancellation, string? only = null) => Jobs.Run(
        request,
        outcome =>
        {
            foreach ((string name, Json value) in outcome.Result.Fields().Where(field => only is null || field.Name == only))
            {
                writer.WritePropertyName(name);
                Copy(value, writer);
            }

            return writer;
        },
        cancellation);

    /// <summary>Written anew, so that the writer escapes what a browser could take for markup.</summary>
    private static void Copy(Json value, Utf8JsonWriter writer)
    {
        using var parsed = JsonDocument.Parse(value.Raw.ToArray());
        parsed.WriteTo(writer);
    }

    private static void WriteWarnings(CaptureResult result, Utf8JsonWriter writer)
    {
        writer.WriteStartArray("warnings");
        foreach (CaptureWarning warning in result.Warnings)
        {
            writer.WriteStartObject();
            writer.WriteString("kind", warning.Kind);
            writer.WriteString("message", warning.Message);
            writer.WriteEndObject();
        }

        writer.WriteEndArray();
    }
}
