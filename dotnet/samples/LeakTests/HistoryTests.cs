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
