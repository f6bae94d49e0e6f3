using Memory.Introspect.Testing;
using Xunit;

namespace LeakTests;

// These count only their own calls, so they may run beside any other test.
public sealed class AllocationTests
{
    [Fact]
    public void Publishing_a_price_allocates_nothing()
    {
        var feed = new PriceFeed();
        using var viewModel = new PriceViewModel(feed);
        LeakAssert.AllocatesAtMost(0, () => feed.Publish(9.99m), new() { WarmUpCalls = 1 });
    }
}
