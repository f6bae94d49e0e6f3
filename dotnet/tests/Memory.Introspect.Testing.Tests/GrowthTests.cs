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

        // An entry's 24 bytes, and its part of the list's array.
        Assert.True(Regex.IsMatch(message, @"\+1\.0 \S*AuditEntry, \+34 B a call, held by static \S*GrowthTests\._entries \(id "), message);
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
    public static async Task A_bounded_cache_passes_once_it_is_warmed_up()
    {
        static Task Check(GrowthCheckOptions options)
        {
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
        var callers = new List<int>();
        Task Check(int caller) => LeakAssert.NoGrowthAsync(() => callers.Add(caller), new() { WarmUpCalls = 0, Rounds = 4, CallsPerRound = 10 });
        await Task.WhenAll(Check(1), Check(2));
        Assert.True(callers.SequenceEqual([.. Enumerable.Repeat(1, 40), .. Enumerable.Repeat(2, 40)]));
    }

    [Test]
    public static void Settings_that_could_not_find_a_leak_and_nested_checks_are_refused()
    {
        Verdict.Throws<ArgumentOutOfRangeException>(() => LeakAssert.NoGrowthAsync(() => { }, new() { Rounds = 1 }));
        Verdict.Throws<ArgumentOutOfRangeException>(() => LeakAssert.NoGrowthAsync(() => { }, new() { CallsPerRound = 9 }));
        Assert.Throws<ArgumentException>(() => new GrowthCheckOptions().Ignore("5879a997", " "));
        Verdict.Throws<InvalidOperationException>(() => LeakAssert.NoGrowthAsync(() => LeakAssert.NoGrowthAsync(() => { })));
    }

    private sealed class AuditEntry;

    private sealed class AuditLog
    {
        public List<AuditEntry> Entries { get; } = [];
    }
}
