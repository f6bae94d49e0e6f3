namespace Memory.Introspect.Tests;

internal static class LeakTests
{
    [Test]
    public static void One_snapshot_names_what_retains_most_of_the_heap()
    {
        Leaky.GrowAndCapture().Dispose();
        Leaky.GrowAndCapture().Dispose();
        using MemoryGraph graph = Leaky.GrowAndCapture();
        LeakReport report = graph.FindLeakSuspects();
        Assert.True(report.Count > 0 && report[0] is { Count: 3 * Leaky.Step, Share: > 0.8 and <= 1, CountDelta: null, BytesDelta: null, Series.Count: 0 }, report);
        Assert.Equal(typeof(Subscriber).FullName, report[0].TypeName);
    }

    [Test(AllRuntimes = true)]
    public static void A_series_of_summaries_and_graphs_names_the_event_that_grows()
    {
        using HeapSummary first = Leaky.GrowAndSummarize();
        using MemoryGraph second = Leaky.GrowAndCapture(), latest = Leaky.GrowAndCapture();
        LeakReport report = latest.FindLeakSuspects([first, second]);
        Assert.True(report.Count > 0 && report[0] is { Count: 3 * Leaky.Step, CountDelta: 2 * Leaky.Step, Pattern: LeakPattern.Event }, report);
        LeakSuspect suspect = report[0];
        Assert.Equal(typeof(Subscriber).FullName, suspect.TypeName);
        Assert.Equal(3.0, Math.Round((double)suspect.RetainedBytes / Leaky.Step / Leaky.BufferBytes));
        Assert.Equal("500 1000 1500", string.Join(' ', suspect.Series.Select(total => total.Count)));
        Assert.Equal(suspect.Series[^1].Bytes - suspect.Series[0].Bytes, suspect.BytesDelta);
        Assert.Contains("Changed", suspect.Path[0]);
        Assert.Contains("-=", suspect.Advice!);
        Assert.Contains($"id {suspect.Id}", report.ToString());
        Assert.Equal(0, report.Warnings.Count);
        Assert.True(latest.FindLeakSuspects([second, first]).Warnings.Any(warning => warning.Kind == "outOfOrder"));
    }

    [Test]
    public static void Options_leave_out_a_suspect_by_its_id_or_its_growth()
    {
        using HeapSummary first = Leaky.GrowAndSummarize();
        using MemoryGraph latest = Leaky.GrowAndCapture();
        string id = latest.FindLeakSuspects([first])[0].Id;
        Assert.True(Finds(new() { IgnoredIds = ["00000000"], MinGrowthObjects = Leaky.Step }));
        Assert.True(!Finds(new() { IgnoredIds = [id] }));
        Assert.True(!Finds(new() { MinGrowthBytes = 100 * Self.MB }));

        bool Finds(LeakOptions options) => latest.FindLeakSuspects([first], options).Any(suspect => suspect.Id == id);
    }

    [Test]
    public static void The_page_of_a_series_holds_its_suspect_and_its_title_as_text()
    {
        const string Title = "Größe <img src=x>";
        using var folder = new TempFolder();
        using HeapSummary first = Leaky.GrowAndSummarize();
        using MemoryGraph latest = Leaky.GrowAndCapture();
        latest.SaveHtml(folder["page.html"], [first], title: Title);
        foreach (string page in new[] { File.ReadAllText(folder["page.html"]), latest.ToHtml([first], title: Title) })
        {
            Assert.Contains(latest.FindLeakSuspects([first])[0].Id, page);
            Assert.Contains("Größe", page);
            Assert.True(!page.Contains(Title, StringComparison.Ordinal) && page.TrimEnd().EndsWith("</html>", StringComparison.Ordinal));
        }

        Assert.Equal(MemoryIntrospectionErrorKind.Io, Assert.Throws<MemoryIntrospectionException>(() => latest.SaveHtml(folder["absent/page.html"])).Kind);
    }
}
