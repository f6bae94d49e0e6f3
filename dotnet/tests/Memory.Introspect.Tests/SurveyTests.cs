namespace Memory.Introspect.Tests;

internal static class SurveyTests
{
    private static CancellationTokenSource? _stopping;

    [Test(AllRuntimes = true)]
    public static void A_survey_of_this_process_ends_a_series_of_graphs_and_begins_one()
    {
        using var folder = new TempFolder();
        using HeapSummary first = Leaky.GrowAndSummarize();
        Leaky.GrowAndCapture().Dispose();
        using HeapSurveyResult result = MemoryIntrospector.Create().SurveyHeapAsync(Environment.ProcessId).Result;
        Assert.True(result.Success && result.Pause > TimeSpan.Zero, result.Exception);
        HeapSurvey survey = result.Survey;
        IReadOnlyList<HeapType> types = survey.GetTypes();
        Assert.Equal(2L * Leaky.Step, types.Single(type => type.Name == typeof(Subscriber).FullName).Count);
        Assert.Equal((survey.ObjectCount, survey.TotalSize), (types.Sum(type => type.Count), types.Sum(type => type.TotalSize)));

        LeakReport report = survey.FindLeakSuspects([first]);
        Assert.True(report.Count > 0 && report[0] is { Count: 2 * Leaky.Step, CountDelta: Leaky.Step, Pattern: LeakPattern.Event }, report);
        Assert.True(report.Warnings.Any(warning => warning.Kind == "surveyed"));
        survey.SaveHtml(folder["page.html"], [first]);
        Assert.Contains(report[0].Id, File.ReadAllText(folder["page.html"]));

        using MemoryGraph latest = Leaky.GrowAndCapture();
        LeakSuspect later = latest.FindLeakSuspects([first, survey])[0];
        Assert.Equal((report[0].Id, "500 1000 1500"), (later.Id, string.Join(' ', later.Series.Select(total => total.Count))));

        survey.SaveToDisk(folder["heap.survey"]);
        Assert.Equal(MemoryIntrospectionErrorKind.Unsupported, Assert.Throws<MemoryIntrospectionException>(() => MemoryGraph.Load(folder["heap.survey"])).Kind);
        result.Dispose();
        Assert.Throws<ObjectDisposedException>(() => survey.FindLeakSuspects());
    }

    /// <summary>Below two linked sources, a survey counts the third's list of callbacks in one node with the lone callback of each of its items.</summary>
    [Test]
    public static void A_list_that_starts_among_lone_objects_grows_in_any_mixture_of_surveys_and_graphs()
    {
        var introspector = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Snapshot });
        _stopping = new();
        CancellationToken inner = LinkTo(LinkTo(_stopping.Token));
        var captures = Enumerable.Range(0, 3).Select(_ =>
        {
            Enumerable.Range(0, 2000).ToList().ForEach(number => LinkTo(inner).Register(() => Console.WriteLine(number)));
            return new HeapSnapshot[] { introspector.CollectMemoryGraphAsync(Environment.ProcessId).Result.Graph, introspector.SurveyHeapAsync(Environment.ProcessId).Result.Survey };
        }).ToArray();
        for (int surveyed = 0; surveyed < 8; surveyed++)
        {
            HeapSnapshot[] series = [.. captures.Select((both, index) => both[(surveyed >> index) & 1])];
            LeakReport report = series[2].FindLeaks(series.Take(2), null, default);
            Assert.True(report.Count > 0 && report[0] is { Pattern: LeakPattern.Cancellation, CountDelta: > 3900 and < 4100 }, $"{surveyed}: {report}");
        }

        static CancellationToken LinkTo(CancellationToken token) => CancellationTokenSource.CreateLinkedTokenSource(token).Token;
    }

    [Test]
    public static void A_survey_that_does_not_fit_fails_before_any_pause()
    {
        using HeapSurveyResult result = MemoryIntrospector.Create(new() { MemoryBudgetInMB = 4 }).SurveyHeapAsync(Environment.ProcessId).Result;
        Assert.True(result is { Exception.Kind: MemoryIntrospectionErrorKind.OverBudget, Survey: null, Pause.Ticks: 0 }, result.Exception);
    }
}
