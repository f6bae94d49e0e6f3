using System.Collections.Concurrent;

namespace Gallery;

internal sealed class RenderedPages : WebCase
{
    protected override Delegate Handler => (PageStore store, int number) => store.Render(IsFixed ? number % Limit : number);

    protected override void AddServices(IServiceCollection services) => services.AddSingleton<PageStore>();
}

internal sealed class PageStore
{
    private readonly ConcurrentDictionary<string, string> _pages = new();

    public string Render(int number) => _pages.GetOrAdd($"/page/{number}", _ => Payload.Text(number));
}
