using System.Diagnostics;
using System.Globalization;
using System.Numerics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Memory.Introspect.Tests;

internal static class ProfileTests
{
    private const string Spin = "Spinner.Spin";
    private const string Run = "Spinner.Run";
    private static readonly TimeSpan Second = TimeSpan.FromSeconds(1);

    [Test(AllRuntimes = true)]
    public static void A_self_profile_lasts_its_duration_and_ranks_the_spinning_method_first()
    {
        using var spinner = new Spinner();
        var clock = Stopwatch.StartNew();
        using SamplingProfileResult result = Start(Second).Result;
        Assert.True(clock.Elapsed >= Second, clock.Elapsed);
        SampledMethod top = AssertSpins(result);
        Assert.Equal("Memory.Introspect.Tests", top.Module);
        Assert.Contains(Run, top.Callers[0].Name);
        SampledMethod caller = result.TopMethods.Single(method => method.Name == top.Callers[0].Name);
        Assert.True(caller.InclusiveSampleCount >= top.SampleCount && caller.Callees[0].Name == top.Name, caller);
        Assert.Equal(SamplingBasis.Cpu, result.Profile.Basis);
        Assert.Equal(result.Profile.TotalSampleCount, result.TopMethods.Sum(method => method.SampleCount));
        Assert.Equal(0, result.EventsLost);
    }

    [Test(AllRuntimes = true)]
    public static void The_timer_profiles_this_process_and_its_views_lead_to_our_own_line()
    {
        using var spinner = new Spinner(Power);
        using SamplingProfileResult result = Start(Second, new() { Sampler = CpuSampler.Timer }).Result;
        Assert.True(result.Success, result.Exception);
        SamplingProfile profile = result.Profile;
        Assert.True(profile is { Basis: SamplingBasis.Cpu, BrokenStackShare: < 0.2 }, profile.BrokenStackShare);
        Assert.True(profile.Modules.Any(module => module is { Name: "System.Runtime.Numerics", SampleCount: > 0 }));
        SampledMethod own = profile.JustMyCode.TopMethods.Single(method => method.DisplayName == "ProfileTests.Power");
        Assert.True(own.SampleCount > 0 && own.SampleCount == own.InclusiveSampleCount && own.Callers[0].DisplayName == Run, own);
        Assert.True(profile.FindHotLines().Any(line => line.Method == own.DisplayName && line.File.EndsWith("ProfileTests.cs", StringComparison.Ordinal)));
        Assert.Equal(MemoryIntrospectionErrorKind.Unsupported, Assert.Throws<MemoryIntrospectionException>(() => _ = profile.WallTime).Kind);
        Assert.True(profile.Allocations is { Basis: SamplingBasis.AllocatedBytes, TotalSampleCount: 0 });
    }

    [Test]
    public static void An_excluded_modules_samples_go_to_the_nearest_kept_caller()
    {
        const string Numerics = "System.Runtime.Numerics";
        using var folder = new TempFolder();
        using var spinner = new Spinner(Power);
        using SamplingProfileResult result = Start(Second, new() { SamplingExcludedModules = new[] { Numerics, "System.Private.CoreLib" } }).Result;
        result.SaveToDisk(folder["app.nettrace"]);
        using var whole = SamplingProfile.Load(folder["app.nettrace"], Array.Empty<string>());
        Assert.True(result.TopMethods.All(method => method.Module != Numerics));
        Assert.Contains(nameof(Power), result.TopMethods[0].Name);
        SampledMethod power = whole.TopMethods.Single(method => method.Name == result.TopMethods[0].Name);
        Assert.True(power.SampleCount < power.InclusiveSampleCount / 2, power);
        // The two views round their weights apart.
        Assert.True(Math.Abs(result.TopMethods[0].SampleCount - power.InclusiveSampleCount) <= 10 + (power.InclusiveSampleCount / 10), power);
        Assert.Equal(whole.TotalSampleCount, result.Profile.TotalSampleCount);

        using var usual = SamplingProfile.Load(folder["app.nettrace"]);
        Assert.True(whole.WallTime.TopMethods.Any(method => method.Module == "Memory.Introspect"));
        Assert.True(usual.WallTime.TopMethods.All(method => method.Module != "Memory.Introspect"));
    }

    [Test]
    public static void Cancelling_keeps_the_samples_so_far()
    {
        using var spinner = new Spinner();
        using var cancel = new CancellationTokenSource(2 * Second);
        using SamplingProfileResult result = Start(TimeSpan.MaxValue, null, cancel.Token).Result;
        Assert.True(result is { Cancelled: true, Success: false, Exception.Kind: MemoryIntrospectionErrorKind.Cancelled });
        Assert.Contains(Spin, result.TopMethods[0].Name);

        using SamplingProfileResult early = Start(Second, null, cancel.Token).Result;
        Assert.True(early is { Cancelled: true, Profile: null, TopMethods.Count: 0 });
    }

    [Test]
    public static void A_failure_has_no_methods_and_misuse_throws()
    {
        using SamplingProfileResult result = MemoryIntrospector.Create().CollectSamplingProfileAsync(int.MaxValue, Second).Result;
        Assert.True(result is { Success: false, Cancelled: false, TopMethods.Count: 0, Exception.Kind: MemoryIntrospectionErrorKind.ProcessNotFound });
        Assert.Throws<InvalidOperationException>(() => result.SaveToDisk("never.nettrace"));
        Assert.Throws<ArgumentOutOfRangeException>(() => Start(TimeSpan.Zero));
        Assert.Throws<ArgumentOutOfRangeException>(() => Start(-Second));
        Assert.Throws<ArgumentException>(() => MemoryIntrospector.Create(new() { SamplingExcludedModules = new string[1] }));
    }

    [Test]
    public static void A_saved_profile_loads_with_the_same_ranking_and_exports_each_view()
    {
        using var folder = new TempFolder();
        using var spinner = new Spinner();
        using SamplingProfileResult result = Start(Second).Result;
        result.SaveToDisk(folder["app.nettrace"]);
        using var loaded = SamplingProfile.Load(folder["app.nettrace"]);
        Assert.Equal(SamplingBasis.Cpu, loaded.Basis);
        Assert.Equal(string.Join('\n', result.TopMethods), string.Join('\n', loaded.TopMethods));
        Assert.Equal(SamplingBasis.Wall, loaded.WallTime.Basis);

        foreach (SamplingProfile view in new[] { loaded, loaded.WallTime })
        {
            view.Export(folder["stacks"], ProfileFormat.Folded);
            Assert.Equal(view.TotalSampleCount, File.ReadLines(folder["stacks"]).Sum(line => long.Parse(line.Split(' ')[^1], CultureInfo.InvariantCulture)));
        }

        foreach (ProfileFormat format in Enum.GetValues<ProfileFormat>())
        {
            result.Export(folder[$"{format}"], format);
            Assert.True(new FileInfo(folder[$"{format}"]).Length > 0, format);
        }

        result.Dispose();
        _ = AssertSpins(result);
        Assert.Throws<ObjectDisposedException>(() => result.Export(folder["late"], ProfileFormat.Pprof));
    }

    [Test(AllRuntimes = true)]
    public static void A_heap_capture_during_a_profile_leaves_both_correct()
    {
        KnownHeap.Build();
        using var spinner = new Spinner();
        Task<SamplingProfileResult> profiling = Start(2 * Second);
        do
        {
            Thread.Sleep(500);
            using MemoryGraphResult heap = Self.Capture();
            KnownHeap.AssertExact(Assert.Succeeded(heap));
        }
        while (!profiling.IsCompleted);

        using SamplingProfileResult result = profiling.Result;
        _ = AssertSpins(result);
    }

    [Test]
    public static void Undisposed_profiles_of_a_process_that_keeps_emitting_methods_level_off()
    {
        static int MostDescriptorsOver(int cycles) => Enumerable.Range(0, cycles).Max(_ =>
        {
            Task<SamplingProfileResult> profiling = Start(TimeSpan.FromMilliseconds(10));
            for (int i = 0; i < 20; i++)
            {
                EmitAndCall(i);
            }

            Assert.True(profiling.Result.Success, profiling.Result.Exception);
            return Self.Descriptors();
        });

        _ = MostDescriptorsOver(50);
        Assert.Eventually(() => Self.LibraryThreads() == 0 ? null : "A thread outlived its job.");
        (long memory, int threads, int descriptors) = (Self.SettledMemory(), Self.Threads(), Self.Descriptors());

        // Each result holds a file until the GC, which nothing here forces, finds it.
        int held = MostDescriptorsOver(100) - descriptors;
        Assert.True(held < 75, held);
        Assert.Eventually(() => Self.SettledMemory() - memory is var growth && growth > 20 * Self.MB ? $"Memory grew by {growth} bytes." : null);
        Assert.Eventually(() => Self.Descriptors() - descriptors is > 0 and var more ? $"{more} more descriptors are open." : null);
        Assert.Eventually(() => Self.LibraryThreads() + Self.Threads() - threads is > 1 and var more ? $"{more} more threads run." : null);
    }

    [Test]
    public static async Task A_watcher_reports_the_busiest_method_until_it_is_stopped()
    {
        using var spinner = new Spinner();
        using var stop = new CancellationTokenSource();
        var introspector = MemoryIntrospector.Create(new() { SamplingExcludedModules = ["Memory.Introspect"], CircularBufferSizeInMB = 64 });
        var leaders = new List<(string Name, double Share)>();

        // The last round is cancelled, and is read as blindly as the others.
        for (int round = 0; round < 3; round++)
        {
            if (round == 2)
            {
                stop.Cancel();
            }

            SamplingProfileResult window = await introspector.CollectSamplingProfileAsync(Environment.ProcessId, duration: Second, stop.Token);
            long all = window.TopMethods.Sum(method => method.SampleCount);
            leaders.AddRange(window.TopMethods.Take(1).Select(method => (method.Name, (double)method.SampleCount / all)));
        }

        Assert.Equal(2, leaders.Count);
        Assert.True(leaders.All(leader => leader.Name.Contains(Spin, StringComparison.Ordinal) && leader.Share > 0.5), string.Join(' ', leaders));
    }

    [Test]
    public static void The_page_of_a_profile_holds_its_title_and_the_methods_of_its_view()
    {
        using var folder = new TempFolder();
        using var spinner = new Spinner();
        using SamplingProfileResult result = Start(Second).Result;
        AssertSpins(result);
        result.Profile.SaveHtml(folder["page.html"], "Spinning");
        string page = File.ReadAllText(folder["page.html"]);
        Assert.Contains("Spinning", page);
        Assert.Contains(Spin, page);
        Assert.True(page == result.Profile.ToHtml("Spinning") && page != result.Profile.WallTime.ToHtml("Spinning"));
        Assert.Throws<OperationCanceledException>(() => result.Profile.ToHtml(cancellationToken: new CancellationToken(canceled: true)));
    }

    private static Task<SamplingProfileResult> Start(TimeSpan duration, MemoryIntrospectorOptions? options = null, CancellationToken cancellationToken = default) =>
        MemoryIntrospector.Create(options).CollectSamplingProfileAsync(Environment.ProcessId, duration, cancellationToken);

    private static SampledMethod AssertSpins(SamplingProfileResult result)
    {
        Assert.True(result.Success, result.Exception);
        Assert.True(result.TopMethods[0].Name.Contains(Spin, StringComparison.Ordinal), string.Join('\n', result.TopMethods.Take(5)));
        return result.TopMethods[0];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Power() => Assert.True(!BigInteger.ModPow(3, BigInteger.One << 500, (BigInteger.One << 2000) + 1).IsZero);

    private static void EmitAndCall(int answer)
    {
        var method = new DynamicMethod($"Emitted{Guid.NewGuid():N}", typeof(int), null);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, answer);
        code.Emit(OpCodes.Ret);
        Assert.Equal(answer, method.CreateDelegate<Func<int>>()());
    }
}
