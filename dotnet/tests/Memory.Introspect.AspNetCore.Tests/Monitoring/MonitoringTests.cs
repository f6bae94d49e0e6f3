using Microsoft.Extensions.DependencyInjection;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class MonitoringTests
{
    [Test]
    public static void Watchers_share_one_monitor()
    {
        using ServiceProvider services = new ServiceCollection().AddWatcherMonitor().AddWatcherMonitor().BuildServiceProvider();
        Assert.Equal(1, services.GetServices<WatcherMonitor>().Count());
    }
}
