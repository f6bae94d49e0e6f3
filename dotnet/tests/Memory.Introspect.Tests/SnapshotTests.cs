using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Versioning;
using System.Text.Json;

namespace Memory.Introspect.Tests;

[SupportedOSPlatform("linux")]
internal static class SnapshotTests
{
    private static readonly MemoryIntrospectorOptions Snapshot = new() { HeapCapture = HeapCaptureMode.Snapshot };
    private static readonly MemoryIntrospectorOptions Auto = new() { HeapCapture = HeapCaptureMode.Auto };
    private static Invoice[]? _invoices;

    [Test(AllRuntimes = true)]
    public static void ASnapshotCountsWhatAWalkCountsAndForcesNoGC()
    {
        KnownHeap.Build();
        MakeInvoices();
        int collections = GC.CollectionCount(0);
        using MemoryGraphResult snapshot = Self.Capture(Snapshot);
        KnownHeap.AssertExact(Assert.Succeeded(snapshot));
        Assert.Equal(collections, GC.CollectionCount(0));
        Assert.Equal(HeapCaptureMode.Snapshot, snapshot.HeapCapture);
        Assert.True(snapshot.Pause > TimeSpan.Zero);
        Assert.Equal(Environment.Version.Major == 6 ? "scannedStacks" : "", string.Join(' ', snapshot.Warnings.Select(warning => warning.Kind)));

        using MemoryGraphResult walk = Self.Capture();
        Assert.Equal(HeapCaptureMode.Walk, walk.HeapCapture);
        Assert.Equal(OwnTypes(Assert.Succeeded(walk)), OwnTypes(snapshot.Graph));
        Assert.True(!walk.Graph.CompareTo(snapshot.Graph).Any(change => change.TypeName.Contains("Invoice", StringComparison.Ordinal) && change.CountDelta != 0));

        static string OwnTypes(MemoryGraph graph) => string.Join(' ', new[] { typeof(Marker), typeof(Link), typeof(Invoice), typeof(Invoice[]) }
            .Select(type => graph.Types.Single(found => found.TypeId == (ulong)type.TypeHandle.Value))
            .Select(found => (found.Count, found.TotalSize)));
    }

    [Test]
    public static void FieldsAndTheirClassesAreNamedAlsoInTheSavedFile()
    {
        MakeInvoices();
        using var folder = new TempFolder();
        using MemoryGraphResult result = Self.Capture(Snapshot);
        result.SaveToDisk(folder["heap.gcdump"]);
        using var saved = MemoryGraph.Load(folder["heap.gcdump"]);
        string path = string.Join(" -> ", saved.PathsToRoot("Payer")[0].Path);
        Assert.Contains("static Memory.Introspect.Tests.SnapshotTests._invoices", path);
        Assert.Contains("Invoice.Payer", path);
    }

    [Test]
    public static void DuplicateStringsAreOfLiveObjectsOnly()
    {
        MakeInvoices();
        using MemoryGraphResult result = Self.Capture(new() { HeapCapture = HeapCaptureMode.Snapshot, FindDuplicateStrings = true });
        Assert.Succeeded(result);
        DuplicateString found = result.DuplicateStrings.Single();
        Assert.Equal((3000L, 40, 'e'), (found.Count, found.Length, found.Value[0]));
        Assert.Contains("Invoice.Currency", found.Holder!);
        Assert.Throws<ArgumentOutOfRangeException>(() => MemoryIntrospector.Create(new() { FindDuplicateStrings = true }));
    }

    [Test]
    public static void AnotherProcessIsRefusedOrWalkedWithTheReason()
    {
        using var fixture = new FixtureProcess("heap");
        Assert.Contains("only copy itself", Assert.Failed(MemoryIntrospectionErrorKind.Unsupported, MemoryIntrospector.Create(Snapshot).CollectMemoryGraphAsync(fixture.Id).Result));
        using MemoryGraphResult walked = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Auto, FindDuplicateStrings = true }).CollectMemoryGraphAsync(fixture.Id).Result;
        Assert.Succeeded(walked);
        Assert.Equal(HeapCaptureMode.Walk, walked.HeapCapture);
        Assert.Contains("only copy itself", walked.HeapCaptureReason);
        Assert.Equal("noStrings", walked.Warnings.Single().Kind);
    }

    [Test(Environment = "DOTNET_EnableDiagnostics_Profiler=0")]
    public static void ARefusedAttachFailsASnapshotAndMakesAutoWalk()
    {
        Assert.Contains("DOTNET_EnableDiagnostics_Profiler", Assert.Failed(MemoryIntrospectionErrorKind.Unsupported, Self.Capture(Snapshot)));
        using MemoryGraphResult walked = Self.Capture(Auto);
        Assert.Succeeded(walked);
        Assert.Equal(HeapCaptureMode.Walk, walked.HeapCapture);
    }

    [Test]
    public static void AnotherProfilerIsNamedAsTheReason()
    {
        // A second copy of our library has the export that marks a profiler.
        using var folder = new TempFolder();
        File.Copy(Path.Combine(AppContext.BaseDirectory, "libmemory_introspect.so"), folder["libother.so"]);
        NativeLibrary.Load(folder["libother.so"]);
        Assert.Contains("libother.so", Assert.Failed(MemoryIntrospectionErrorKind.Unsupported, Self.Capture(Snapshot)));
    }

    [Test]
    public static void TheNodeCapAndTheBudgetHold()
    {
        KnownHeap.Build();
        Assert.Failed(MemoryIntrospectionErrorKind.NodeLimit, Self.Capture(new() { HeapCapture = HeapCaptureMode.Auto, MaxNodeCount = 100 }));
        MemoryGraphResult refused = Self.Capture(new() { HeapCapture = HeapCaptureMode.Snapshot, MemoryBudgetInMB = 8 });
        Assert.Failed(MemoryIntrospectionErrorKind.OverBudget, refused);
        Assert.Equal(TimeSpan.Zero, refused.Pause);
    }

    [Test]
    public static void PagesThatTheAppRewritesCountAgainstTheBudget()
    {
        KnownHeap.Build(links: 2_000_000);
        byte[] pages = new byte[400 * Self.MB];
        Array.Fill(pages, (byte)1);
        new Thread(() =>
        {
            while (true)
            {
                for (int i = 0; i < pages.Length; i += 4096)
                {
                    pages[i]++;
                }
            }
        })
        { IsBackground = true }.Start();
        MemoryGraphResult result = Self.Capture(new() { HeapCapture = HeapCaptureMode.Snapshot, MemoryBudgetInMB = 150 });
        Assert.Contains("The app rewrote", Assert.Failed(MemoryIntrospectionErrorKind.OverBudget, result));
        Assert.True(!Children(Environment.ProcessId).Any());
    }

    [Test]
    public static void TheAppGetsNoSignalAndKeepsItsHandlersDescriptorsAndChildren()
    {
        using Process child = Process.Start(new ProcessStartInfo("sh", "-c \"read line; exit 7\"") { RedirectStandardInput = true })!;
        int signals = 0;
        using var registration = PosixSignalRegistration.Create(PosixSignal.SIGCHLD, _ => Interlocked.Increment(ref signals));
        Self.Capture(Snapshot).Dispose();
        (string, int) before = (Handlers(), Self.Descriptors());
        Assert.Succeeded(Self.Capture(Snapshot));
        Assert.Equal(before, (Handlers(), Self.Descriptors()));
        Assert.Equal(child.Id, Children(Environment.ProcessId).Single());
        Assert.Equal(0, signals);
        child.StandardInput.Close();
        child.WaitForExit();
        Assert.Equal(7, child.ExitCode);

        static string Handlers() => string.Join(' ', File.ReadLines("/proc/self/status").Where(line => line.StartsWith("SigCgt", StringComparison.Ordinal) || line.StartsWith("SigIgn", StringComparison.Ordinal)));
    }

    [Test]
    public static void TheCopyHoldsNoDescriptorIsKilledFirstAndDiesWithItsParent()
    {
        using Process host = Dotnet.Start(Dotnet.Setting("MEMORY_INTROSPECT_FIXTURE"), "stall", "--objects", "3000000");
        Assert.Equal("ready", host.StandardOutput.ReadLine());
        for (int i = 0; i < 100; i++)
        {
            host.StandardInput.WriteLine("Snapshot");
        }

        int copy = 0, helper = 0;
        Assert.Eventually(() =>
        {
            try
            {
                copy = Children(host.Id).SingleOrDefault();
                helper = copy == 0 ? 0 : Children(copy).SingleOrDefault();
                return helper != 0 && Directory.GetFileSystemEntries($"/proc/{copy}/fd").Length == 0 && File.ReadAllText($"/proc/{copy}/oom_score_adj") == "1000\n" ? null : "No such copy was seen.";
            }
            catch (IOException error)
            {
                return error.Message;
            }
        });
        host.Kill();
        Assert.Eventually(() => Status(copy, "VmSize") ?? Status(helper, "VmSize"));
    }

    [Test(AllRuntimes = true, Environment = "DOTNET_gcServer=1")]
    public static void SnapshotsUnderLoadAndServerGCAreExactAndLeaveNoProcess() => Stress();

    [Test]
    public static void SnapshotsUnderLoadAndWorkstationGCAreExactAndLeaveNoProcess() => Stress();

    private static void Stress()
    {
        using Process host = Dotnet.Start(Dotnet.Setting("MEMORY_INTROSPECT_FIXTURE"), "snapshot-stress", "--count", "6", "--unload-ms", "4000");
        string line = host.StandardOutput.ReadToEnd();
        using var tally = JsonDocument.Parse(line);
        Assert.True(tally.RootElement.GetProperty("sound").GetInt32() == 6 && tally.RootElement.GetProperty("children").GetInt32() == 0, line);
    }

    private static IEnumerable<int> Children(int parent) => Directory.GetDirectories("/proc")
        .Select(folder => int.TryParse(Path.GetFileName(folder), out int id) ? id : 0)
        .Where(id => id != 0 && Status(id, "PPid") == $"PPid:\t{parent}");

    /// <summary>Null once the process has ended.</summary>
    private static string? Status(int id, string field)
    {
        try
        {
            return File.ReadLines($"/proc/{id}/status").FirstOrDefault(line => line.StartsWith(field, StringComparison.Ordinal));
        }
        catch (IOException)
        {
            return null;
        }
    }

    /// <summary>Leaves as many invoices again as garbage.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void MakeInvoices()
    {
        var maker = new Thread(() =>
        {
            for (int round = 0; round < 2; round++)
            {
                _invoices = [.. Enumerable.Range(0, 3000).Select(_ => new Invoice(new string('e', 40), new Payer()))];
            }
        });
        maker.Start();
        maker.Join();
    }

    private sealed record Invoice(string Currency, Payer Payer);

    private sealed class Payer;
}
