using System.Diagnostics.CodeAnalysis;
using Microsoft.Extensions.DependencyInjection;

namespace Memory.Introspect.AspNetCore;

/// <summary>Adds the heap watcher to a host.</summary>
public static class HeapWatcherExtensions
{
    internal const string Section = "MemoryIntrospect:HeapWatcher";

    /// <summary>Watches this process's memory, and logs what leaks when it runs high or keeps growing. Only invalid options stop the host.</summary>
    /// <param name="services">The host's services.</param>
    /// <param name="configure">Runs after the section <c>MemoryIntrospect:HeapWatcher</c> is bound.</param>
    [RequiresDynamicCode(Settings.BinderNote)]
    public static IServiceCollection AddHeapWatcher(this IServiceCollection services, Action<HeapWatcherOptions>? configure = null) =>
        services.AddWatcher<HeapWatcher, HeapWatcherOptions>(Section, configure);
}
