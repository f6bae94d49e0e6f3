using Memory.Introspect;

namespace DocSamples;

/// <summary>The variables that a sample may use without declaring them. Nothing here is run.</summary>
internal abstract class StandIns
{
    protected abstract int pid { get; }

    protected abstract CancellationToken cancellationToken { get; }

    protected abstract CancellationToken token { get; }

    protected abstract MemoryIntrospector introspector { get; }

    protected abstract Dictionary<Guid, MemoryIntrospector> introspectors { get; }

    protected abstract HeapSnapshot baseline { get; }

    protected abstract WebApplicationBuilder builder { get; }

    protected abstract WebApplication app { get; }

    protected abstract HttpClient client { get; }

    protected abstract object bus { get; }
}

internal sealed class ViewModel(object? bus = null) : IDisposable
{
    public Task RefreshAsync() => Task.FromResult(bus);

    public void Dispose()
    {
    }
}

internal sealed class Session;

internal sealed class PriceCache;
