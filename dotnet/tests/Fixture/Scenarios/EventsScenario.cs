using System.Diagnostics.Tracing;
using System.Globalization;
using System.Runtime.CompilerServices;

namespace Fixture;

/// <summary>Allocates, collects and writes events on command.</summary>
[Scenario("events")]
internal static class EventsScenario
{
    private static object? _kept;

    public static void Run(Arguments arguments)
    {
        using var source = new ShopEvents();
        new Commands()
            .On("listening", _ => source.IsEnabled())
            .On("argument", _ => source.Argument)
            .On("allocate", _ => Allocate())
            .On("collect", _ => Collect())
            .On("throw", Throw)
            .On("ship", item =>
            {
                source.Packed(item, 1);
                source.Shipped(item, item.Length);
                return "shipped";
            })
            .On("flood", count =>
            {
                for (int left = int.Parse(count, CultureInfo.InvariantCulture); left > 0; left--)
                {
                    source.Packed("flood", left);
                }

                return "flooded";
            })
            .Serve();
    }

    /// <summary>Returns the bytes. Small ones split 80/20, in an order that cannot fall in step with the sampling.</summary>
    private static long Allocate()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        var random = new Random(1);
        for (int made = 0; made < 1_000_000; made++)
        {
            // A parcel is twice the size of a label, so two to one by count is four to one by bytes.
            _kept = random.Next(3) < 2 ? MakeParcel() : MakeLabel();
        }

        for (int made = 0; made < 20; made++)
        {
            _kept = MakePallet();
        }

        GC.KeepAlive(_kept);
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Parcel MakeParcel() => new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Label MakeLabel() => new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static long[] MakePallet() => new long[125_000];

    /// <summary>Returns the runtime's own figure for the background collection's pauses, in microseconds.</summary>
    private static long Collect()
    {
        // The runtime collects a heap of under 4 MB in the foreground.
        _kept = Enumerable.Range(0, 50_000).Select(_ => new Parcel()).ToArray();
        GC.Collect(0);
        GC.Collect(2);

        // The runtime may announce a background collection and then do a blocking one.
        for (int attempt = 0; attempt < 20 && GC.GetGCMemoryInfo(GCKind.Background).PauseDurations[1] == TimeSpan.Zero; attempt++)
        {
            long before = GC.GetGCMemoryInfo(GCKind.Background).Index;
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            SpinWait.SpinUntil(() => GC.GetGCMemoryInfo(GCKind.Background).Index > before, TimeSpan.FromSeconds(1));
        }

        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        ReadOnlySpan<TimeSpan> pauses = GC.GetGCMemoryInfo(GCKind.Background).PauseDurations;
        return (pauses[0] + pauses[1]).Ticks / 10;
    }

    private static string Throw(string message)
    {
        try
        {
            throw new InvalidOperationException(message);
        }
        catch (InvalidOperationException)
        {
            return "thrown";
        }
    }
}

/// <summary>256 bytes.</summary>
internal sealed class Parcel
{
    public (decimal, decimal, decimal, decimal, decimal, decimal, decimal) First { get; set; }

    public (decimal, decimal, decimal, decimal, decimal, decimal, decimal) Second { get; set; }

    public decimal Last { get; set; }
}

/// <summary>128 bytes.</summary>
internal sealed class Label
{
    public (decimal, decimal, decimal, decimal, decimal, decimal, decimal) Lines { get; set; }
}

[EventSource(Name = "Fixture-Shop")]
internal sealed class ShopEvents : EventSource
{
    private string? _argument;

    /// <summary>It has no setter, which EventSource would take for an event.</summary>
    public string Argument => _argument ?? "";

    [Event(1)]
    public void Packed(string item, int count) => WriteEvent(1, item, count);

    [Event(2, Keywords = Keywords.Shipping, Level = EventLevel.Verbose)]
    public void Shipped(string item, int count) => WriteEvent(2, item, count);

    protected override void OnEventCommand(EventCommandEventArgs command)
    {
        if (command.Arguments?.TryGetValue("Region", out string? region) == true)
        {
            _argument = region;
        }
    }

    public static class Keywords
    {
        public const EventKeywords Shipping = (EventKeywords)0x4;
    }
}
