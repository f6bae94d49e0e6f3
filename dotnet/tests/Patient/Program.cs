// Runs in a container as `SHAPE PERCENT FOLDER STEP...`. It fills that share of its memory limit with a heap
// of that shape, and prints how each step ends. Then it prints `done`, and waits to be ended.
// A shape with a capital is a static of `Store`, in an app that is busy.
using System.Diagnostics.Tracing;
using System.Globalization;
using System.IO.MemoryMappedFiles;
using System.Runtime.InteropServices;
using Memory.Introspect;
using Memory.Introspect.AspNetCore;
using Memory.Introspect.Diagnostics;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;
using Patient;

(string shape, double share, string folder) = (args[0], int.Parse(args[1], CultureInfo.InvariantCulture) / 100.0, args[2]);
int pid = Environment.ProcessId;
var walker = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, Timeout = TimeSpan.FromMinutes(5) });
var copier = MemoryIntrospector.Create(new() { MaxNodeCount = int.MaxValue, Timeout = TimeSpan.FromMinutes(5), HeapCapture = HeapCaptureMode.Snapshot });

// An app's host is there before its memory fills.
Watched(new(), null).Dispose();
bool isBusy = char.IsUpper(shape[0]);
if (isBusy)
{
    new Thread(Store.Serve) { IsBackground = true }.Start();

    // As its baselines would have, this loads the watcher's code. That then counts towards the share.
    Watch(thresholdBytes: 1);
}

// Each try leaves a little memory behind, so the next would be at a higher share than was asked for.
var ballast = new Stack<MemoryMappedViewAccessor>(Enumerable.Range(0, isBusy ? 16 : 0).Select(_ => TouchedMegabyte()));
List<object> kept = [];
for (long missing; (missing = isBusy ? MissingAtPeak() : Missing()) > 1 << 20;)
{
    if (isBusy)
    {
        Store.Grow(shape, missing);
        continue;
    }

    kept.Add(shape switch
    {
        "array" => Filled(new object[missing / 8]),
        "list" => Filled(new object[Math.Min(missing / 32, 1 << 22)], distinct: true),
        "bytes" => Touched(new byte[missing]),
        "handles" => Enumerable.Range(0, (int)Math.Min(missing / 64, 200_000)).Count(_ => GCHandle.Alloc(new object()).IsAllocated),
        _ => Enumerable.Range(0, (int)Math.Max(missing / 64_000, 1)).Select(_ => Filled(new object[1000], distinct: true)).ToArray(),
    });
}

Console.WriteLine("filled");
foreach (string step in args[3..])
{
    while (ballast.Count > 0 && Missing() < -4 << 20)
    {
        ballast.Pop().Dispose();
    }

    MemoryUsageResult before = Measure();
    Console.WriteLine($"step {step} at {100 * before.ContainerUsedBytes / before.ContainerLimitBytes}%: " + step switch
    {
        "walk" => Outcome(walker.CollectMemoryGraphAsync(pid).Result),
        "snapshot" => Outcome(copier.CollectMemoryGraphAsync(pid).Result),
        "profile" => Outcome(walker.CollectSamplingProfileAsync(pid, TimeSpan.FromSeconds(2)).Result),
        "dump" => Outcome(walker.DumpAsync(pid, Path.Combine(folder, "core"), Dumper.CollectionType.Heap).Result),
        "watcher" => Watch(thresholdBytes: 1).First.Task.Result,
        "holder" => Judge(Watch(thresholdBytes: null)),
        "unguarded" => WalkUnguarded(),
        _ => throw new ArgumentException($"No such step: {step}"),
    });
}

Console.WriteLine("done");
Thread.Sleep(Timeout.Infinite);
GC.KeepAlive(kept);

MemoryUsageResult Measure() => walker.MeasureMemoryAsync(pid).Result;

long Missing() => Measure() is { ContainerLimitBytes: { } limit, ContainerUsedBytes: { } used }
    ? (long)(share * limit) - used
    : throw new InvalidOperationException("There is no memory limit.");

// A busy app's use goes up and down with its collections.
long MissingAtPeak() => Enumerable.Range(0, 15).Min(_ =>
{
    Thread.Sleep(100);
    return Missing();
});

static object[] Filled(object[] array, bool distinct = false)
{
    for (int i = 0; i < array.Length; i++)
    {
        array[i] = distinct ? new object() : array;
    }

    return array;
}

static byte[] Touched(byte[] bytes)
{
    Array.Fill(bytes, (byte)1);
    return bytes;
}

static MemoryMappedViewAccessor TouchedMegabyte()
{
    using var memory = MemoryMappedFile.CreateNew(null, 1 << 20);
    MemoryMappedViewAccessor view = memory.CreateViewAccessor();
    for (long page = 0; page < view.Capacity; page += Environment.SystemPageSize)
    {
        view.Write(page, 1);
    }

    return view;
}

static string Outcome(CaptureResult result)
{
    using var disposable = result as IDisposable;
    return result.Success ? "ok" : $"{result.Exception.Kind} {result.Exception.Message}";
}

IHost Watched(Findings findings, long? thresholdBytes)
{
    HostApplicationBuilder builder = Host.CreateEmptyApplicationBuilder(new());
    builder.Logging.AddProvider(findings).AddFilter("Microsoft", LogLevel.None).SetMinimumLevel(LogLevel.Debug);
    builder.Services.AddHeapWatcher(options => (options.Directory, options.ThresholdBytes) = (Path.Combine(folder, Path.GetRandomFileName()), thresholdBytes));
    return builder.Build();
}

Findings Watch(long? thresholdBytes)
{
    var findings = new Findings();
    using IHost host = Watched(findings, thresholdBytes);
    host.Start();
    findings.First.Task.Wait();
    host.StopAsync().Wait();
    return findings;
}

string Judge(Findings findings) => findings.Holder?.Contains($"static Patient.Store.{shape} ", StringComparison.Ordinal) == true
    ? $"right, after {GC.CollectionCount(0)} collections and {GC.CollectionCount(2)} full ones"
    : $"{findings.First.Task.Result} Named: {findings.Holder}";

// As a tool does that knows nothing of the limit.
string WalkUnguarded()
{
    EventPipeProvider heapDump = new("Microsoft-Windows-DotNETRuntime", EventLevel.Informational, 0x1980001);
    using EventPipeSession session = new DiagnosticsClient(pid).StartEventPipeSession([heapDump], requestRundown: false, circularBufferMB: 1);
    return "ok";
}
