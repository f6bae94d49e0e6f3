namespace Memory.Introspect.Testing.Tests;

internal static class BudgetTests
{
    private static readonly List<Orders.Item> Ordered = [];
    private static readonly List<Stock.Item> Stocked = [];

    [Test]
    public static async Task An_instance_budget_passes_at_its_limit_and_fails_one_above_whatever_a_twin_type_has()
    {
        Stocked.AddRange(Enumerable.Range(0, 40).Select(_ => new Stock.Item()));
        await LeakAssert.AtMostInstancesAsync<Orders.Item>(0);
        Ordered.AddRange(Enumerable.Range(0, 7).Select(_ => new Orders.Item()));
        await LeakAssert.AtMostInstancesAsync<Orders.Item>(7);

        Ordered.Add(new Orders.Item());
        string message = Verdict.Leak(options => LeakAssert.AtMostInstancesAsync<Orders.Item>(7, options));
        Assert.Contains("Orders+Item has 8 live instances, over its budget of 7.", message);
        Assert.Contains("8 held by static Memory.Introspect.Testing.Tests.BudgetTests.Ordered", message);
        Verdict.Lacks("Stocked", message);
    }

    [Test]
    public static async Task A_byte_budget_counts_what_the_type_retains_to_the_byte()
    {
        // On 64 bits: an object with one field, an array's header, and its contents.
        const int Retained = 24 + 24 + 1000;
        Stocked.Add(new Stock.Item());
        Ordered.Add(new Orders.Item());
        await LeakAssert.AtMostRetainedBytesAsync<Orders.Item>(Retained);
        LeakAssert.AtMostInstances<Orders.Item>(1);
        using var folder = new TempFolder();
        string message = Assert.Throws<MemoryLeakException>(() => LeakAssert.AtMostRetainedBytes<Orders.Item>(Retained - 1, new() { Directory = folder.Root })).Message;
        Assert.Contains("has 1,048 retained bytes", message);
        Assert.Contains("Most of it is 1,024 B in 1 x byte[]", message);
    }

    [Test]
    public static void A_budget_that_could_never_fail_or_never_pass_is_refused()
    {
        Verdict.Throws<ArgumentException>(() => LeakAssert.AtMostInstancesAsync<IDisposable>(1));
        Verdict.Throws<ArgumentOutOfRangeException>(() => LeakAssert.AtMostInstancesAsync<Stock.Item>(-1));
    }

    private static class Orders
    {
        internal sealed class Item
        {
            public byte[] Data { get; } = new byte[1000];
        }
    }

    private static class Stock
    {
        internal sealed class Item;
    }
}
