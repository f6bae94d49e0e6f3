using LeakDemo;
using Memory.Introspect;

if (args.Length > 1)
{
    Console.Error.WriteLine("Usage: LeakDemo [FOLDER]");
    return 2;
}

const int Snapshots = 4;
var introspector = MemoryIntrospector.Create();
using AllocationTracking tracking = await introspector.TrackAllocationsAsync(Environment.ProcessId);
var earlier = new List<HeapSummary>();
try
{
    string folder = Directory.CreateDirectory(args.FirstOrDefault() ?? ".").FullName;
    while (earlier.Count < Snapshots - 1)
    {
        // A summary is all that the comparison needs, so the graph is freed at once.
        using MemoryGraph graph = await BrowseAndCaptureAsync();
        earlier.Add(graph.Summarize());
    }

    using MemoryGraph latest = await BrowseAndCaptureAsync();
    LeakReport leaks = latest.FindLeakSuspects(earlier);
    foreach (CaptureWarning warning in tracking.Warnings.Concat(leaks.Warnings))
    {
        Console.Error.WriteLine($"warning: {warning}");
    }

    string dump = Path.Combine(folder, "leak-demo.gcdump"), page = Path.Combine(folder, "leak-demo.html");
    latest.SaveToDisk(dump);
    latest.SaveHtml(page, earlier, title: "LeakDemo");
    Console.WriteLine();
    Console.WriteLine(leaks);
    Console.WriteLine($"Saved {dump}");
    Console.WriteLine($"Saved {page}");
    if (leaks.Count > 0 && leaks[0].Pattern == LeakPattern.Event && leaks[0].TypeName == typeof(ProductPage).FullName
        && (!tracking.IsSupported || leaks[0].AllocationSites.Any(site => site.Line is not null)))
    {
        return 0;
    }

    Console.Error.WriteLine("The first suspect is not the leak that this program has.");
    return 1;
}
catch (Exception error) when (error is MemoryIntrospectionException or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}
finally
{
    earlier.ForEach(summary => summary.Dispose());
}

async Task<MemoryGraph> BrowseAndCaptureAsync()
{
    const int Visits = 2_000;
    for (int visit = 1; visit <= Visits; visit++)
    {
        _ = new ProductPage();
        if (visit % 500 == 0)
        {
            PriceFeed.Publish(visit / 100m);
        }
    }

    MemoryGraphResult result = await introspector.CollectMemoryGraphAsync(Environment.ProcessId);
    MemoryGraph graph = result.Success ? result.Graph : throw result.Exception;
    Console.WriteLine($"Opened and dropped {Visits:N0} product pages: {graph.NodeIndexLimit:N0} objects are alive (paused for {result.Pause.TotalMilliseconds:N0} ms).");
    return graph;
}
