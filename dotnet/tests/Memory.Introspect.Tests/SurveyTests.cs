namespace Memory.Introspect.Tests;

internal static class SurveyTests
{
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

    [Test]
    public static void A_survey_that_does_not_fit_fails_before_any_pause()
    {
        using HeapSurveyResult result = MemoryIntrospector.Create(new() { MemoryBudgetInMB = 4 }).SurveyHeapAsync(Environment.ProcessId).Result;
        Assert.True(result is { Exception.Kind: MemoryIntrospectionErrorKind.OverBudget, Survey: null, Pause.Ticks: 0 }, result.Exception);
    }
}
