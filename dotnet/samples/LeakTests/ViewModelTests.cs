using Memory.Introspect.Testing;
using Xunit;

namespace LeakTests;

// These follow their own objects, so they may run beside any other test.
public sealed class ViewModelTests
{
    private readonly PriceFeed _feed = new();

    [Fact]
    public Task A_disposed_view_model_is_collected() =>
        LeakAssert.CollectedAsync(watch => watch.Add(new PriceViewModel(_feed)).Dispose());

    [Fact]
    public Task A_view_model_is_collected_after_a_refresh() => LeakAssert.CollectedAsync(async watch =>
    {
        using PriceViewModel viewModel = watch.Add(new PriceViewModel(_feed));
        await viewModel.RefreshAsync();
    });
}
