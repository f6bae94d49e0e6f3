using Memory.Introspect.Testing;
using Xunit;

namespace LeakTests;

[CollectionDefinition(nameof(WholeProcess), DisableParallelization = true)]
public sealed class WholeProcess
{
}

// These see the whole process, so nothing may run beside them.
[Collection(nameof(WholeProcess))]
public sealed class HistoryTests
{
    private readonly QuoteHistory _history = new();

    [Fact]
    public Task Recording_quotes_does_not_grow_the_heap() => LeakAssert.NoGrowthAsync(() => _history.Record(9.99m));

    [Fact]
    public async Task A_full_history_gains_nothing()
    {
        Enumerable.Range(0, QuoteHistory.Capacity).ToList().ForEach(price => _history.Record(price));
        using HeapCheckpoint before = await HeapCheckpoint.TakeAsync();
        _history.Record(9.99m);
        using HeapCheckpoint after = await HeapCheckpoint.TakeAsync();
        after.OfType<Quote>().Since(before).AssertAtMost(count: 0);
        after.OfType<QuoteHistory>().Since(before).AssertAtMost(retainedBytes: 0);
        GC.KeepAlive(_history);
    }

    [Fact]
    public async Task The_history_keeps_to_its_budget()
    {
        for (int price = 0; price < 1000; price++)
        {
            _history.Record(price);
        }

        await LeakAssert.AtMostInstancesAsync<Quote>(QuoteHistory.Capacity);
        await LeakAssert.AtMostRetainedBytesAsync<QuoteHistory>(4096);
        GC.KeepAlive(_history);
    }
}
