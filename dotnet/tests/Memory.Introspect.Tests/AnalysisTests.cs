namespace Memory.Introspect.Tests;

internal static class AnalysisTests
{
    private static readonly long LinkBytes = 3L * IntPtr.Size;
    private static object[]? _twins;

    [Test]
    public static void The_head_of_a_chain_retains_all_of_it_and_is_a_dominator()
    {
        const int Links = 100_000;
        KnownHeap.Build(Links);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        RetainedSizes retained = graph.GetRetainedSizes();
        HeapType link = graph.TypeOf<Link>();
        Assert.Equal(Links * LinkBytes, retained.Of(link));
        Assert.True(graph.Nodes.Where(node => node.Type == link).Select(retained.Of).OrderBy(bytes => bytes)
            .SequenceEqual(Enumerable.Range(1, Links).Select(length => length * LinkBytes)));

        Dominator head = retained.Dominators.First(dominator => dominator.Node.Type == link);
        Assert.Equal((Links * LinkBytes, Links * LinkBytes), (head.RetainedBytes, retained.Of(head.Node)));
        Assert.Contains("_chain", head.Path[0]);
        Assert.Contains($"0x{head.Node.Address:x}", retained.ToString());
    }

    [Test(AllRuntimes = true)]
    public static void Each_way_to_name_objects_finds_the_static_that_holds_them()
    {
        KnownHeap.Build();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        HeapType marker = graph.TypeOf<Marker>();
        foreach (RootPaths paths in new[] { graph.PathsToRoot("Marker"), graph.PathsToRoot(marker), graph.PathsToRoot(typeof(Marker)) })
        {
            Assert.Equal((KnownHeap.Markers, marker.TotalSize), (paths.ObjectCount, paths.RetainedBytes));
            Assert.True(paths[0] is { Count: KnownHeap.Markers, RootKind: HeapRootKind.Static, AlsoHolds: false }, paths);
            Assert.Contains("_markers", paths[0].Path[0]);
            Assert.Contains("1,234 x ", paths.ToString());
        }

        RootPath one = graph.PathsToRoot(graph.Nodes.First(node => node.Type == marker)).Single();
        Assert.Equal((1, marker.TotalSize / marker.Count), (one.Count, one.TotalSize));
        Assert.Equal(2, graph.PathsToRoot(typeof(string), maxPaths: 2).Count(path => !path.AlsoHolds));
    }

    [Test]
    public static void A_type_is_matched_by_identity_in_this_process_and_by_name_in_a_file()
    {
        _twins = [new Left.Twin(), new Right.Twin(), new Right.Twin(), new List<Marker>(), new Queue<Marker>(), new Queue<Link>()];
        using var folder = new TempFolder();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        Assert.Equal(1, graph.PathsToRoot(typeof(Left.Twin)).ObjectCount);
        Assert.Equal(2, graph.PathsToRoot(typeof(Right.Twin)).ObjectCount);
        Assert.True(graph.PathsToRoot(typeof(Queue<>)).ObjectCount >= 2);
        Assert.Throws<MemoryIntrospectionException>(() => graph.PathsToRoot(typeof(Absent.Twin)));

        graph.SaveToDisk(folder["own.gcdump"]);
        using var loaded = MemoryGraph.Load(folder["own.gcdump"]);
        Assert.Equal(3, loaded.PathsToRoot(typeof(Left.Twin)).ObjectCount);
        Assert.Equal(1, loaded.PathsToRoot(typeof(List<Marker>)).ObjectCount);
        GC.KeepAlive(_twins);
    }

    [Test]
    public static void An_unknown_type_name_is_an_error_that_suggests_a_near_one()
    {
        KnownHeap.Build();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        MemoryIntrospectionException error = Assert.Throws<MemoryIntrospectionException>(() => graph.PathsToRoot("Markre"));
        Assert.Equal(MemoryIntrospectionErrorKind.InvalidArgument, error.Kind);
        Assert.Contains(typeof(Marker).FullName!, error.Message);
    }

    [Test]
    public static void A_diff_gives_the_exact_growth_against_a_graph_or_its_summary()
    {
        KnownHeap.Build(links: 1_000);
        using MemoryGraph before = Assert.Succeeded(Self.Capture());
        using HeapSummary summary = before.Summarize();
        KnownHeap.Build(links: 101_000);
        using MemoryGraph after = Assert.Succeeded(Self.Capture());
        foreach (HeapDiff diff in new[] { after.CompareTo(before), after.CompareTo(summary) })
        {
            Assert.Equal((typeof(Link).FullName, 101_000, 100_000, 100_000 * LinkBytes), (diff[0].TypeName, diff[0].Count, diff[0].CountDelta, diff[0].BytesDelta));
            Assert.Equal(0, diff.Single(type => type.TypeName == typeof(Marker).FullName).CountDelta);
            Assert.Equal((after.NodeIndexLimit - before.NodeIndexLimit, after.TotalSize - summary.TotalSize), (diff.CountDelta, diff.BytesDelta));
            Assert.Contains("+100,000", diff.ToString());
        }

        Assert.True(before.CompareTo(after).Warnings.Any(warning => warning.Kind == "outOfOrder"));
    }

    [Test]
    public static void Misuse_throws_at_the_call()
    {
        KnownHeap.Build();
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        MemoryGraph other = Assert.Succeeded(Self.Capture());
        RetainedSizes retained = other.GetRetainedSizes();
        Assert.Throws<ArgumentException>(() => retained.Of(graph.Nodes[0]));
        Assert.Throws<ArgumentException>(() => retained.Of(graph.Types[0]));
        Assert.Throws<ArgumentException>(() => graph.PathsToRoot(other.Types[0]));
        Assert.Throws<ArgumentException>(() => graph.PathsToRoot(default(HeapNode)));
        Assert.Throws<ArgumentException>(() => graph.FindLeakSuspects([other, graph]));
        Assert.Throws<ArgumentOutOfRangeException>(() => graph.PathsToRoot("Link", maxPaths: 0));
        Assert.Throws<ArgumentOutOfRangeException>(() => graph.FindLeakSuspects(options: new() { MinGrowthBytes = 0 }));

        HeapNode node = other.Nodes[0];
        HeapSummary summary = other.Summarize();
        summary.Dispose();
        other.Dispose();
        Assert.Throws<ObjectDisposedException>(() => retained.Of(node));
        Assert.Throws<ObjectDisposedException>(() => graph.CompareTo(other));
        Assert.Throws<ObjectDisposedException>(() => graph.FindLeakSuspects([summary]));
        Array.ForEach(Analyses(other, graph), analysis => Assert.Throws<ObjectDisposedException>(() => analysis(default)));
    }

    [Test]
    public static void A_cancelled_analysis_throws_and_can_be_asked_for_again()
    {
        const int Links = 1_000_000;
        using MemoryGraph baseline = Assert.Succeeded(Self.Capture());
        KnownHeap.Build(Links);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        Array.ForEach(Analyses(graph, baseline), analysis => Assert.Throws<OperationCanceledException>(() => analysis(new CancellationToken(canceled: true))));

        Assert.Eventually(() => Self.LibraryThreads() == 0 ? null : "The capture still has a thread.");
        using var source = new CancellationTokenSource();
        new Thread(() =>
        {
            SpinWait.SpinUntil(() => Self.LibraryThreads() > 0);
            source.Cancel();
        })
        { IsBackground = true }.Start();
        Assert.Equal(source.Token, Assert.Throws<OperationCanceledException>(() => graph.GetRetainedSizes(source.Token)).CancellationToken);
        Assert.Equal(Links * LinkBytes, graph.GetRetainedSizes().Of(graph.TypeOf<Link>()));
    }

    [Test]
    public static void Analyses_keep_to_the_budget_that_the_graph_was_made_with()
    {
        using var folder = new TempFolder();
        using MemoryGraph baseline = Assert.Succeeded(Self.Capture());
        KnownHeap.Build(links: 300_000);
        using MemoryGraph whole = Assert.Succeeded(Self.Capture());
        whole.SaveToDisk(folder["own.gcdump"]);
        using MemoryGraph tight = WithLeastBudget(budget => MemoryGraph.Load(folder["own.gcdump"], budget));
        foreach (Action<CancellationToken> analysis in Analyses(tight, baseline)[1..])
        {
            Assert.Equal(MemoryIntrospectionErrorKind.OverBudget, Assert.Throws<MemoryIntrospectionException>(() => analysis(default)).Kind);
        }

        KnownHeap.AssertExact(tight, links: 300_000);
        using MemoryGraph captured = Assert.Succeeded(Self.Capture(new() { MemoryBudgetInMB = 321 }));
        Assert.Equal(321, captured.BudgetInMB);
    }

    [Test]
    public static void What_a_graph_caches_adds_memory_pressure_once()
    {
        KnownHeap.Build(links: 100_000);
        using MemoryGraph graph = Assert.Succeeded(Self.Capture());
        long bare = graph.Job.MemoryPressure;
        graph.Summarize().Dispose();
        _ = graph.FindLeakSuspects();
        Assert.Equal(bare, graph.Job.MemoryPressure);
        _ = graph.GetRetainedSizes();
        long analysed = graph.Job.MemoryPressure;
        Assert.True(analysed - bare > 500_000, (bare, analysed));
        Array.ForEach(Analyses(graph, graph), analysis => analysis(default));
        Assert.Equal(analysed, graph.Job.MemoryPressure);
    }

    /// <summary>The first needs the least memory.</summary>
    private static Action<CancellationToken>[] Analyses(MemoryGraph graph, HeapSnapshot baseline) =>
    [
        token => graph.Summarize(token).Dispose(),
        token => graph.GetRetainedSizes(token),
        token => graph.CompareTo(baseline, token),
        token => graph.PathsToRoot("Link", cancellationToken: token),
        token => graph.FindLeakSuspects(cancellationToken: token),
        token => graph.ToHtml(cancellationToken: token),
    ];

    private static MemoryGraph WithLeastBudget(Func<int, MemoryGraph> make)
    {
        for (int budget = 1; ; budget++)
        {
            try
            {
                return make(budget);
            }
            catch (MemoryIntrospectionException error) when (error.Kind == MemoryIntrospectionErrorKind.OverBudget)
            {
            }
        }
    }

    private static class Left
    {
        internal sealed class Twin;
    }

    private static class Right
    {
        internal sealed class Twin;
    }

    private static class Absent
    {
        internal sealed class Twin;
    }
}
