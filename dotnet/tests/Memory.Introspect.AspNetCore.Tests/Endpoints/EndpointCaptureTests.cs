using System.IO.Compression;
using System.Text;
using System.Text.Json.Nodes;
using static System.Net.HttpStatusCode;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class EndpointCaptureTests
{
    private static readonly List<Parcel> Parcels = [];

    [Test]
    public static async Task The_heap_comes_as_a_page_as_json_and_as_a_gcdump_and_leaves_no_file()
    {
        using var temp = new OwnTempPath();
        Parcels.AddRange(Enumerable.Range(0, 321).Select(_ => new Parcel(new byte[50_000])));
        using var app = DiagApp.Open();
        Assert.Contains("Parcels", Encoding.UTF8.GetString(await app.FetchAsync("POST /diag/heap")));

        JsonNode report = JsonNode.Parse(await app.FetchAsync("POST /diag/heap?format=json"))!;
        Assert.Equal(321, (int)report["types"]!.AsArray().Single(type => IsParcel((string)type!["name"]!))!["count"]!);
        Assert.Contains("Parcels", report["suspects"]![0]!["path"]!.ToJsonString());
        Assert.True(report["warnings"] is JsonArray);

        using MemoryGraph graph = MemoryGraph.Load(await temp.DownloadAsync(app, "POST /diag/heap?format=gcdump"));
        Assert.Equal(321, graph.Types.Single(type => IsParcel(type.Name)).Count);

        static bool IsParcel(string name) => name.EndsWith(nameof(Parcel), StringComparison.Ordinal);
    }

    [Test]
    public static async Task The_default_is_a_snapshot_and_a_walk_can_be_chosen()
    {
        Parcels.AddRange(Enumerable.Range(0, 321).Select(_ => new Parcel(new byte[50_000])));
        using DiagApp usual = DiagApp.Open(), walking = DiagApp.Open("--MemoryIntrospect:Endpoints:HeapCapture=Walk");
        foreach ((DiagApp app, string mode, string holder) in new[] { (usual, "snapshot", "EndpointCaptureTests.Parcels"), (walking, "walk", "static Parcels") })
        {
            JsonNode report = JsonNode.Parse(await app.FetchAsync("POST /diag/heap?format=json"))!;
            Assert.Equal(mode, (string)report["heapCapture"]!);
            Assert.Contains(holder, report["suspects"]![0]!["path"]!.ToJsonString());
        }

        await walking.ExpectAsync(BadRequest, "POST /diag/heap?format=survey");
    }

    [Test]
    public static async Task A_survey_stands_in_for_a_graph_that_would_not_fit_but_never_for_a_gcdump()
    {
        Parcels.AddRange(Enumerable.Range(0, 2_000_000).Select(_ => new Parcel([])));
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:MemoryBudgetInMB=48");
        JsonNode report = JsonNode.Parse(await app.FetchAsync("POST /diag/heap?format=json"))!;
        Assert.Equal(("survey", 2_000_000), ((string)report["heapCapture"]!, (int)report["types"]![0]!["count"]!));
        Assert.True((long)report["objects"]! > 2_000_000 && (long)report["bytes"]! > 48_000_000);
        Assert.Contains("Parcels", report["suspects"]![0]!["path"]!.ToJsonString());
        Assert.Contains("surveyed", report["warnings"]!.ToJsonString());
        Assert.Contains("Parcels", Encoding.UTF8.GetString(await app.FetchAsync("POST /diag/heap")));
        Assert.Equal(1, (int)JsonNode.Parse(await app.FetchAsync("POST /diag/heap?format=survey"))!["version"]!);
        await app.ExpectAsync(ServiceUnavailable, "POST /diag/heap?format=gcdump");
    }

    [Test]
    public static async Task A_profile_names_the_hot_method_in_each_format()
    {
        using var temp = new OwnTempPath();
        using var app = DiagApp.Open();
        using var spinner = new Spinner();
        Assert.Contains("Spinner.Spin", Encoding.UTF8.GetString(await app.FetchAsync("POST /diag/profile?seconds=1")));

        JsonNode report = JsonNode.Parse(await app.FetchAsync("POST /diag/profile?seconds=1&format=json"))!;
        Assert.Contains("Spinner.Spin", report["methods"]!.ToJsonString());

        using SamplingProfile profile = SamplingProfile.Load(await temp.DownloadAsync(app, "POST /diag/profile?seconds=1&format=nettrace"));
        Assert.Contains("Spinner.Spin", string.Join('\n', profile.TopMethods));

        using var pprof = new StreamReader(new GZipStream(File.OpenRead(await temp.DownloadAsync(app, "POST /diag/profile?seconds=1&format=pprof")), CompressionMode.Decompress));
        Assert.Contains("Spinner.Spin", await pprof.ReadToEndAsync());
    }

    [Test]
    public static async Task A_profile_is_the_timers_once_that_is_chosen()
    {
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:Sampler=timer");
        using var spinner = new Spinner();
        JsonNode report = JsonNode.Parse(await app.FetchAsync("POST /diag/profile?seconds=1&format=json"))!;
        Assert.True(report["brokenStackShare"] is not null && report["methods"]!.ToJsonString().Contains("Spinner.Spin"), report);
    }

    [Test]
    public static async Task A_dump_is_served_once_it_is_turned_on()
    {
        using var temp = new OwnTempPath();
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:AllowDumps=true");
        await app.ExpectAsync(BadRequest, "POST /diag/dump?type=1");
        byte[] dump = await File.ReadAllBytesAsync(await temp.DownloadAsync(app, "POST /diag/dump?type=mini"));
        Assert.True(!OperatingSystem.IsLinux() || dump.AsSpan().StartsWith("\u007fELF"u8));
    }

    [Test]
    public static async Task A_second_capture_gets_429_until_the_first_request_is_dropped()
    {
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:MaxProfileDuration=00:10:00");
        using var drop = new CancellationTokenSource();
        Task first = app.SendAsync("POST /diag/profile?seconds=600", cancellationToken: drop.Token);
        app.Log.Await("CaptureStarted");
        HttpResponseMessage second = await app.ExpectAsync(TooManyRequests, "POST /diag/heap");
        Assert.True(second.Headers.RetryAfter?.Delta?.TotalSeconds is > 300 and <= 600, second.Headers.RetryAfter);
        await app.ExpectAsync(OK, "GET /diag/");

        await drop.CancelAsync();
        Assert.Throws<OperationCanceledException>(first.GetAwaiter().GetResult);
        app.Log.Await("CaptureCancelled");
        Assert.Eventually(() => app.SendAsync("POST /diag/heap?format=gcdump").Result is { StatusCode: not OK } refused ? refused.ToString() : null);
    }

    [Test]
    public static async Task A_failed_capture_gives_its_kind_and_frees_the_turn()
    {
        using var app = DiagApp.Open("--MemoryIntrospect:Endpoints:MemoryBudgetInMB=1");
        Parcels.AddRange(Enumerable.Range(0, 200_000).Select(_ => new Parcel([])));
        for (int attempt = 0; attempt < 2; attempt++)
        {
            HttpResponseMessage response = await app.ExpectAsync(ServiceUnavailable, "POST /diag/heap");
            Assert.Contains("\"kind\":\"overBudget\"", await response.Content.ReadAsStringAsync());
        }
    }

    private sealed record Parcel(byte[] Content);

    /// <summary>Tests run side by side, so leftovers are looked for in a folder that only this process uses.</summary>
    private sealed class OwnTempPath : IDisposable
    {
        private readonly TempFolder _folder = new();

        public OwnTempPath() => Environment.SetEnvironmentVariable(OperatingSystem.IsWindows() ? "TMP" : "TMPDIR", _folder.Root);

        public async Task<string> DownloadAsync(DiagApp app, string line)
        {
            byte[] content = await app.FetchAsync(line);
            Assert.Equal(0, Directory.GetDirectories(_folder.Root).Length);
            await File.WriteAllBytesAsync(_folder["download"], content);
            return _folder["download"];
        }

        public void Dispose() => _folder.Dispose();
    }
}
