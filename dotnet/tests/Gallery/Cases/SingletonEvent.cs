namespace Gallery;

internal sealed class SingletonEvent : WebCase
{
    protected override Delegate Handler => (PriceWatcher watcher, PriceFeed feed, int number) => feed.Publish(number);

    protected override void AddServices(IServiceCollection services) =>
        services.AddSingleton<PriceFeed>().AddScoped<PriceWatcher>();
}

internal delegate void PriceMoved(int price);

internal sealed class PriceFeed
{
    public event PriceMoved? Moved;

    public void Publish(int price) => Moved?.Invoke(price);
}

internal sealed class PriceWatcher : Payload, IDisposable
{
    private readonly PriceFeed _feed;

    public PriceWatcher(PriceFeed feed)
    {
        _feed = feed;
        feed.Moved += OnMoved;
    }

    public void Dispose()
    {
        if (Case.IsFixed)
        {
            _feed.Moved -= OnMoved;
        }
    }

    private void OnMoved(int price) => Touch();
}
