using Microsoft.Extensions.Caching.Memory;

namespace Gallery;

internal sealed class UnlimitedCache : WebCase
{
    protected override Delegate Handler => (IMemoryCache cache, int number) =>
        cache.GetOrCreate($"product:{number}", entry =>
        {
            entry.Size = 1;
            return new Product();
        })!.Touch();

    protected override void AddServices(IServiceCollection services) =>
        services.AddMemoryCache(options => options.SizeLimit = IsFixed ? Limit : null);
}

internal sealed class Product : Payload;
