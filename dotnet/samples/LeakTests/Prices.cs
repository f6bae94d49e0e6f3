namespace LeakTests;

internal sealed class PriceFeed
{
    public event EventHandler<decimal>? Changed;

    public void Publish(decimal price) => Changed?.Invoke(this, price);
}

internal sealed class PriceViewModel : IDisposable
{
    private readonly PriceFeed _feed;

    public PriceViewModel(PriceFeed feed)
    {
        _feed = feed;
        _feed.Changed += OnChanged;
    }

    public decimal Price { get; private set; }

    public async Task RefreshAsync()
    {
        await Task.Yield();
        _feed.Publish(Price + 1);
    }

    // Without this line, both tests in ViewModelTests fail and name the event.
    public void Dispose() => _feed.Changed -= OnChanged;

    private void OnChanged(object? sender, decimal price) => Price = price;
}

internal sealed record Quote(decimal Price);

internal sealed class QuoteHistory
{
    public const int Capacity = 50;

    private readonly Queue<Quote> _latest = new();

    public void Record(decimal price)
    {
        _latest.Enqueue(new Quote(price));
        if (_latest.Count > Capacity)
        {
            _latest.Dequeue();
        }
    }
}
