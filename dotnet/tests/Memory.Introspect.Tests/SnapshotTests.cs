using System.Diagnostics;
using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Versioning;
using System.Text.Json;
using static Memory.Introspect.Tests.ProcFs;

namespace Memory.Introspect.Tests;

[SupportedOSPlatform("linux")]
internal static class SnapshotTests
{
    private const int Seccomp = 317;
    private const int NoNewPrivileges = 38;

    private static readonly MemoryIntrospectorOptions Snapshot = new() { HeapCapture = HeapCaptureMode.Snapshot };
    private static readonly MemoryIntrospectorOptions Auto = new() { HeapCapture = HeapCaptureMode.Auto };
    private static Invoice[]? _invoices;

    [Test(AllRuntimes = true)]
    public static void A_snapshot_counts_what_a_walk_counts_and_forces_no_GC()
    {
        KnownHeap.Build();
        MakeInvoices();
        int collections = GC.CollectionCount(0);
        using MemoryGraphResult snapshot = Self.Capture(Snapshot);
        KnownHeap.AssertExact(Assert.Succeeded(snapshot));
        Assert.Equal(collections, GC.CollectionCount(0));
        Assert.Equal(HeapCaptureMode.Snapshot, snapshot.HeapCapture);
        Assert.True(snapshot.Pause > TimeSpan.Zero);

        // This process's own threads are running as it stops, so one of them may be caught with a hijacked return address.
        var warnings = snapshot.Warnings.Where(warning => warning.Kind != "retried" && !warning.Message.Contains("is hijacked", StringComparison.Ordinal));
        Assert.Equal(Environment.Version.Major == 6 ? "scannedStacks" : "", string.Join(' ', warnings.Select(warning => warning.Kind)));

        using MemoryGraphResult walk = Self.Capture();
        Assert.Equal(HeapCaptureMode.Walk, walk.HeapCapture);
        Assert.Equal(OwnTypes(Assert.Succeeded(walk)), OwnTypes(snapshot.Graph));
        Assert.True(!walk.Graph.CompareTo(snapshot.Graph).Any(change => change.TypeName.Contains("Invoice", StringComparison.Ordinal) && change.CountDelta != 0));

        static string OwnTypes(MemoryGraph graph) => string.Join(' ', new[] { typeof(Marker), typeof(Link), typeof(Invoice), typeof(Invoice[]) }
            .Select(type => graph.Types.Single(found => found.TypeId == (ulong)type.TypeHandle.Value))
            .Select(found => (found.Count, found.TotalSize)));
    }

    [Test]
    public static void Fields_and_their_classes_are_named_also_in_the_saved_file()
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
    public static async Task An_app_reads_a_dump_through_the_same_helper()
    {
        KnownHeap.Build();
        using var folder = new TempFolder();
        Assert.True((await MemoryIntrospector.Create().DumpAsync(Environment.ProcessId, folder["core"], Dumper.CollectionType.Heap)).Success);
        using var graph = MemoryGraph.Load(folder["core"]);
        KnownHeap.AssertExact(graph);
    }

    [Test(AllRuntimes = true)]
    public static void An_object_of_a_collectible_type_keeps_its_loader_alive()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect);
        object? item = Activator.CreateInstance(assembly.DefineDynamicModule("Plugin").DefineType("Plugin.Item").CreateType()!);
        using MemoryGraphResult result = Self.Capture(Snapshot);
        HeapNode node = Assert.Succeeded(result).Nodes.Single(node => node.Type.Name == "Plugin.Item");
        Assert.Equal("System.Reflection.LoaderAllocator", node.References.Single().Type.Name);
        GC.KeepAlive(item);
    }

    [Test]
    public static void Duplicate_strings_are_of_live_objects_only()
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
    public static void Another_process_is_copied_or_walked_with_the_reason()
    {
        using var fixture = new FixtureProcess("heap");
        using MemoryGraphResult copied = MemoryIntrospector.Create(Auto).CollectMemoryGraphAsync(fixture.Id).Result;
        Assert.Equal(1000L, Assert.Succeeded(copied).Types.Single(type => type.Name == "Fixture.CacheEntry").Count);
        Assert.Equal(HeapCaptureMode.Snapshot, copied.HeapCapture);
        Assert.True(!Children(Environment.ProcessId).Except([fixture.Id]).Any());

        Environment.SetEnvironmentVariable("DOTNET_EnableDiagnostics_Profiler", "0");
        using var closed = new FixtureProcess("heap");
        using MemoryGraphResult walked = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Auto, FindDuplicateStrings = true }).CollectMemoryGraphAsync(closed.Id).Result;
        Assert.Succeeded(walked);
        Assert.Equal(HeapCaptureMode.Walk, walked.HeapCapture);
        Assert.Contains("DOTNET_EnableDiagnostics_Profiler", walked.HeapCaptureReason);
        Assert.Equal("noStrings", walked.Warnings.Single().Kind);
    }

    [Test(Environment = "DOTNET_EnableDiagnostics_Profiler=0")]
    public static void A_forbidden_profiler_fails_a_snapshot_and_makes_auto_walk()
    {
        Assert.Contains("DOTNET_EnableDiagnostics_Profiler", Assert.Failed(MemoryIntrospectionErrorKind.Unsupported, Self.Capture(Snapshot)));
        using MemoryGraphResult walked = Self.Capture(Auto);
        Assert.Succeeded(walked);
        Assert.Equal(HeapCaptureMode.Walk, walked.HeapCapture);
    }

    [Test]
    public static void A_refused_fork_leaves_the_app_running()
    {
        // A filter of system calls, for all threads: clone with no flags fails.
        const ulong Load = 0x20, JumpIfEqual = 0x15, Return = 0x06, Clone = 56, Allow = 0x7fff_0000, Refuse = 0x0005_0001;
        ulong[] filter = [Load, JumpIfEqual | (3ul << 24) | (Clone << 32), Load | (16ul << 32), JumpIfEqual | (1ul << 24), Return | (Refuse << 32), Return | (Allow << 32)];
        var pinned = GCHandle.Alloc(filter, GCHandleType.Pinned);
        Assert.Equal(0, Prctl(NoNewPrivileges, 1, 0, 0, 0));
        Assert.Equal(0, Syscall(Seccomp, 1, 1, [filter.Length, pinned.AddrOfPinnedObject()]));
        Assert.Contains("refused to fork", Assert.Failed(MemoryIntrospectionErrorKind.Unsupported, Self.Capture(Snapshot)));
        Assert.Succeeded(Self.Capture(Auto));
    }

    [Test]
    public static void The_node_cap_and_the_budget_hold()
    {
        KnownHeap.Build();
        Assert.Failed(MemoryIntrospectionErrorKind.NodeLimit, Self.Capture(new() { HeapCapture = HeapCaptureMode.Auto, MaxNodeCount = 100 }));
        MemoryGraphResult refused = Self.Capture(new() { HeapCapture = HeapCaptureMode.Snapshot, MemoryBudgetInMB = 8 });
        Assert.Failed(MemoryIntrospectionErrorKind.OverBudget, refused);
        Assert.Equal(TimeSpan.Zero, refused.Pause);
    }

    [Test]
    public static void Pages_that_the_app_rewrites_count_against_the_budget()
    {
        KnownHeap.Build(links: 2_000_000);
        byte[] pages = new byte[400 * Self.MB];
        Array.Fill(pages, (byte)1);
        new Thread(() =>
        {
            // Page faults can be slower than the whole reading. With its helper stopped, that cannot end first.
            const int Stop = 19;
            SpinWait.SpinUntil(() => Children(Environment.ProcessId).SelectMany(Children).Any(id => Status(id, "Name") != "Name:\tmi-frozen-copy" && Kill(id, Stop) == 0));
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
    public static void The_app_gets_no_signal_and_keeps_its_handlers_descriptors_and_children()
    {
        using Process child = Process.Start(new ProcessStartInfo("sh", "-c \"read line; exit 7\"") { RedirectStandardInput = true })!;
        int signals = 0;
        using var registration = PosixSignalRegistration.Create(PosixSignal.SIGCHLD, _ => Interlocked.Increment(ref signals));
        Self.Capture(Snapshot).Dispose();
        AwaitTheAgentsLeave();
        (string, int) before = (Handlers(), Self.Descriptors());
        Assert.Succeeded(Self.Capture(Snapshot));
        AwaitTheAgentsLeave();
        Assert.Equal(before, (Handlers(), Self.Descriptors()));
        Assert.Equal(child.Id, Children(Environment.ProcessId).Single());
        Assert.Equal(0, signals);
        child.StandardInput.Close();
        child.WaitForExit();
        Assert.Equal(7, child.ExitCode);

        static string Handlers() => string.Join(' ', File.ReadLines("/proc/self/status").Where(line => line.StartsWith("SigCgt", StringComparison.Ordinal) || line.StartsWith("SigIgn", StringComparison.Ordinal)));
    }

    [Test]
    public static void The_copy_holds_only_its_two_sockets_is_killed_first_and_dies_with_its_parent()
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
                return helper != 0 && Directory.GetFileSystemEntries($"/proc/{copy}/fd").Length == 2 && File.ReadAllText($"/proc/{copy}/oom_score_adj") == "1000\n" ? null : "No such copy was seen.";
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
    public static void Snapshots_under_load_and_server_GC_are_exact_and_leave_no_process() => Stress();

    [Test]
    public static void Snapshots_under_load_and_workstation_GC_are_exact_and_leave_no_process() => Stress();

    [DllImport("libc", EntryPoint = "prctl")]
    private static extern int Prctl(int option, nint second, nint third, nint fourth, nint fifth);

    [DllImport("libc", EntryPoint = "kill")]
    private static extern int Kill(int id, int signal);

    [DllImport("libc", EntryPoint = "syscall")]
    private static extern int Syscall(nint number, nint first, nint second, nint[] third);

    private static void AwaitTheAgentsLeave() => Assert.Eventually(() => Directory.GetDirectories("/proc/self/task")
        .Select(folder => Status(int.Parse(Path.GetFileName(folder), CultureInfo.InvariantCulture), "Name"))
        .FirstOrDefault(name => name == "Name:\tmi-agent"));

    private static void Stress()
    {
        using Process host = Dotnet.Start(Dotnet.Setting("MEMORY_INTROSPECT_FIXTURE"), "snapshot-stress", "--count", "6", "--unload-ms", "4000");
        string line = host.StandardOutput.ReadToEnd();
        using var tally = JsonDocument.Parse(line);
        Assert.True(tally.RootElement.GetProperty("sound").GetInt32() == 6 && tally.RootElement.GetProperty("children").GetInt32() == 0, line);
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
