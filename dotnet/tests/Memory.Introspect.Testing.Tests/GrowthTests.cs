using System.Text.RegularExpressions;

namespace Memory.Introspect.Testing.Tests;

internal static class GrowthTests
{
    private static readonly List<AuditEntry> _entries = [];

    [Test]
    public static void One_small_object_a_call_is_caught_and_nothing_else()
    {
        string message = Verdict.Leak(options => LeakAssert.NoGrowthAsync(async () =>
        {
            await Task.Yield();
            _entries.Add(new AuditEntry());
        }, options));

        // An entry's 24 bytes, and its slot in the list.
        Assert.True(Regex.IsMatch(message, @"\+1\.0 \S*AuditEntry, \+32 B a call, held by static \S*GrowthTests\._entries \(id "), message);
        Assert.Equal(1, Regex.Matches(message, " a call").Count);
    }

    [Test]
    public static async Task A_leak_in_a_captured_service_is_caught_until_its_id_is_ignored()
    {
        static Task Check(GrowthCheckOptions options)
        {
            var log = new AuditLog();
            return LeakAssert.NoGrowthAsync(() => log.Entries.Add(new AuditEntry()), options);
        }

        string message = Verdict.Leak(Check);
        Assert.Contains($"held by {typeof(AuditLog)}.Entries -> List<", message);
        await Check(new GrowthCheckOptions().Ignore(Regex.Match(message, @"\(id (\w+)\)").Groups[1].Value, "Trimmed each night"));
    }

    [Test]
    public static void A_leak_shows_although_more_was_freed_in_the_first_round()
    {
        _entries.AddRange(Enumerable.Range(0, 10_000).Select(_ => new AuditEntry()));
        int calls = 0;
        Assert.Contains("+32 B a call", Verdict.Leak(options => LeakAssert.NoGrowthAsync(() =>
        {
            _entries.RemoveRange(0, ++calls == 150 ? 10_000 : 0);
            _entries.Add(new AuditEntry());
        }, options)));
    }

    [Test]
    public static async Task With_no_extra_rounds_a_bounded_cache_passes_only_once_it_is_warmed_up()
    {
        static Task Check(GrowthCheckOptions options)
        {
            options.ExtraRounds = 0;
            var (cache, key) = (new Dictionary<int, AuditEntry>(), 0);
            return LeakAssert.NoGrowthAsync(() =>
            {
                cache[key] = new AuditEntry();
                cache.Remove(key++ - 500);
            }, options);
        }

        Assert.Contains($"+1.0 {typeof(AuditEntry)}", Verdict.Leak(Check));
        await Check(new() { WarmUpCalls = 500 });
    }

    [Test]
    public static async Task Checks_take_turns_and_do_not_count_themselves_at_the_finest_setting()
    {
        // Too few bytes to count as growth.
        var callers = new List<byte>();
        Task Check(byte caller) => LeakAssert.NoGrowthAsync(() => callers.Add(caller), new() { WarmUpCalls = 0, Rounds = 4, ExtraRounds = 0, CallsPerRound = 10 });
        await Task.WhenAll(Check(1), Check(2));
        Assert.True(callers.SequenceEqual([.. Enumerable.Repeat<byte>(1, 40), .. Enumerable.Repeat<byte>(2, 40)]), string.Concat(callers));
    }

    [Test(AllRuntimes = true)]
    public static void An_ignored_cache_hides_its_buckets_and_no_other_leak()
    {
        static void Check(GrowthCheckOptions options)
        {
            (var log, int thread) = (new AuditLog(), Environment.CurrentManagedThreadId);
            LeakAssert.NoGrowth(() =>
            {
                Assert.Equal(thread, Environment.CurrentManagedThreadId);
                log.ById.Add(log.ById.Count, new AuditEntry());
                log.Second.Add(1);
            }, options);
        }

        using var folder = new TempFolder();
        var options = new GrowthCheckOptions { Directory = folder.Root };
        MemoryLeakException leak = Assert.Throws<MemoryLeakException>(() => Check(options));
        string[] ids = [.. Regex.Matches(leak.Message, @"\(id (\w+)\)").Select(match => match.Groups[1].Value)];
        Assert.True(ids.Length == 2, leak.Message);
        Assert.Contains("leak-GrowthTests.An_ignored_cache_hides", leak.PagePath!);
        Assert.Contains("long", File.ReadAllText(leak.PagePath!));
        string rest = Assert.Throws<MemoryLeakException>(() => Check(options.Ignore(ids[0], "Bounded"))).Message;
        Assert.Contains(Environment.Version.Major > 6 ? "AuditLog.Second -> List<long>" : "AuditLog (field 2 of 2) -> List<long>", rest);
        Check(options.Ignore(ids[1], "Cleared"));
    }

    [Test]
    public static void Settings_that_could_not_find_a_leak_and_nested_checks_are_refused()
    {
        Verdict.Throws<ArgumentOutOfRangeException>(() => LeakAssert.NoGrowthAsync(() => { }, new() { Rounds = 1 }));
        Verdict.Throws<ArgumentOutOfRangeException>(() => LeakAssert.NoGrowthAsync(() => { }, new() { CallsPerRound = 9 }));
        Assert.Throws<ArgumentException>(() => LeakAssert.NoGrowth(() => default(ValueTask)));
        Assert.Throws<ArgumentException>(() => new GrowthCheckOptions().Ignore("5879a997", " "));
        Verdict.Throws<InvalidOperationException>(() => LeakAssert.NoGrowthAsync(() => LeakAssert.NoGrowthAsync(() => { })));
    }

    private sealed class AuditEntry;

    private sealed class AuditLog
    {
        public List<AuditEntry> Entries { get; } = [];

        public Dictionary<int, AuditEntry> ById { get; } = [];

        public List<long> First { get; } = [.. new long[10_000]];

        public List<long> Second { get; } = [];
    }
}
