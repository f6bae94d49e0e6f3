using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture.Dumped;

/// <summary>
/// A heap with what only a dump can show: field values, the classes of statics, garbage, duplicate
/// strings and a blocked finalizer. The line <c>garbage</c> makes 77 dead objects.
/// </summary>
[Scenario("dump-heap")]
internal static class DumpHeapScenario
{
    [ThreadStatic]
    private static List<PerThread>? t_items;

    public static void Run(Arguments arguments)
    {
        Build(arguments.Text("--leak"));
        MakeFinalizable();
        GC.Collect();
        Blocker.Entered.Wait();
        var onStack = new OnStack();
        new Commands().On("garbage", _ => MakeGarbage()).Serve();
        GC.KeepAlive(onStack);

        // The runtime waits for its finalizer thread before it exits.
        Blocker.Released.Set();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Build(string? leak)
    {
        const int Many = 200_000;
        t_items = Enumerable.Range(0, leak == "thread" ? Many : 30).Select(_ => new PerThread()).ToList();
        Registry<Product>.Items.AddRange(Enumerable.Range(0, leak == "generic" ? Many : 40).Select(_ => new Product()));
        Prices.Fill(11);
        Stock.Fill(22);
        Account.Current = new Account();
        for (int index = 0; index < (leak == "event" ? 10_000 : 500); index++)
        {
            PriceFeed.Changed += new CartSession().OnChanged;
        }

        _ = GCHandle.Alloc(new byte[4321], GCHandleType.Pinned);
    }

    /// <summary>One finalizer blocks the thread. 25 more objects then wait behind it.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void MakeFinalizable()
    {
        Drop(() => new Blocker(), 1);
        GC.Collect();
        Blocker.Entered.Wait();
        Drop(() => new Waiting(), 25);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Drop(Func<object> make, int count)
    {
        for (int index = 0; index < count; index++)
        {
            GC.KeepAlive(make());
        }
    }

    private static string MakeGarbage()
    {
        Drop(() => new Garbage(), 77);
        return "made";
    }
}

internal static class PriceFeed
{
    public static event EventHandler? Changed;

    public static void Raise() => Changed?.Invoke(null, EventArgs.Empty);
}

/// <summary>Each has its own copy of one string.</summary>
internal sealed class CartSession
{
    public string Currency { get; } = new('€', 200);

    public void OnChanged(object? sender, EventArgs arguments) => Console.WriteLine(Currency);
}

internal static class Registry<T>
{
    public static readonly List<T> Items = [];
}

internal static class Prices
{
    private static readonly List<Cached> Cache = [];

    public static void Fill(int count) => Cache.AddRange(Enumerable.Range(0, count).Select(_ => new Cached()));
}

internal static class Stock
{
    private static readonly List<Cached> Cache = [];

    public static void Fill(int count) => Cache.AddRange(Enumerable.Range(0, count).Select(_ => new Cached()));
}

internal class Party
{
    public long Id { get; } = -1234567890123;
}

internal sealed class Account : Party
{
    public static Account? Current { get; set; }

    public static int Opened { get; } = 7;

    public string Owner { get; } = "Größe\u001b[2J";

    public double Balance { get; } = 2.5;

    public bool IsOpen { get; } = true;

    public int[] Scores { get; } = [3, 1, 4];

    public (int Number, Address Home) Pair { get; } = (42, new Address());

    internal sealed class Address;
}

internal sealed class Blocker
{
    public static readonly ManualResetEventSlim Entered = new();
    public static readonly ManualResetEventSlim Released = new();

    ~Blocker() => BlockForEver();

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void BlockForEver()
    {
        Entered.Set();
        Released.Wait();
        Entered.Reset();
    }
}

internal sealed class Waiting
{
    ~Waiting() => Blocker.Entered.Set();
}

internal sealed class Cached;

internal sealed class Garbage;

internal sealed class OnStack;

internal sealed class PerThread;

internal sealed class Product;
