using Microsoft.Extensions.Caching.Memory;

namespace Gallery;

/// <summary>Two leaks that differ only in their field.</summary>
internal sealed class TwinCaches : Case
{
    private static readonly Storefront Front = new();

    protected override void Operate(int number)
    {
        int key = IsFixed ? number % Limit : number;
        Front.Prices.Set(key, new byte[Payload.Bytes]);
        Front.Stock.Set(key, new byte[Payload.Bytes / 2]);
    }
}

internal sealed class Storefront
{
    public IMemoryCache Prices { get; } = new MemoryCache(new MemoryCacheOptions());

    public IMemoryCache Stock { get; } = new MemoryCache(new MemoryCacheOptions());
}
