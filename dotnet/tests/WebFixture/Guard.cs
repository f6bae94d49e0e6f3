using System.Diagnostics;
using Memory.Introspect.Testing;

namespace WebFixture;

/// <summary>Apart from the program, so that nothing else loads the package.</summary>
internal static class Guard
{
    /// <summary>The milliseconds that a growth check of the app takes. It throws unless that passes.</summary>
    public static long Time(string address)
    {
        using var client = new HttpClient { BaseAddress = new(address) };
        var started = Stopwatch.StartNew();
        LeakAssert.NoGrowthAsync(() => client.GetStringAsync("/orders/1")).GetAwaiter().GetResult();
        return started.ElapsedMilliseconds;
    }
}
