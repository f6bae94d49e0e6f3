using LeakDemo;
using Memory.Introspect;

if (args.Length > 1)
{
    Console.Error.WriteLine("Usage: LeakDemo [FOLDER]");
    return 2;
}

const int Visits = 5_000;
for (int visit = 1; visit <= Visits; visit++)
{
    _ = new ProductPage();
    if (visit % 100 == 0)
    {
        PriceFeed.Publish(visit / 100m);
    }
}

Console.WriteLine($"Opened and dropped {Visits:N0} product pages. Capturing this process to see what is left.");

using MemoryGraphResult result = await MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId);
if (!result.Success)
{
    Console.Error.WriteLine(result.Exception.Message);
    return 1;
}

foreach (CaptureWarning warning in result.Warnings)
{
    Console.Error.WriteLine($"warning: {warning}");
}

MemoryGraph graph = result.Graph;
Console.WriteLine($"{graph.NodeIndexLimit:N0} objects, {graph.TotalSize:N0} bytes, paused for {result.Pause.TotalMilliseconds:N0} ms");
Console.WriteLine();
Console.WriteLine($"{"Bytes",12} {"Count",9}  Type");
foreach (HeapType type in graph.Types.OrderByDescending(type => type.TotalSize).Take(8))
{
    Console.WriteLine($"{type.TotalSize,12:N0} {type.Count,9:N0}  {type.DisplayName}");
}

try
{
    string path = Path.Combine(Directory.CreateDirectory(args.FirstOrDefault() ?? ".").FullName, "leak-demo.gcdump");
    result.SaveToDisk(path);
    Console.WriteLine();
    Console.WriteLine($"Saved {path}");
    return 0;
}
catch (Exception error) when (error is MemoryIntrospectionException or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}
