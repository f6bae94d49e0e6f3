namespace Fixture;

/// <summary>A heap of a chosen size, with about one reference for each object.</summary>
internal static class OrderBook
{
    private const int PageLength = 1 << 16;

    /// <summary>Makes <paramref name="objects"/> objects: half orders, a quarter customers, the rest strings and arrays.</summary>
    public static Order[][] Build(int objects)
    {
        int orders = objects / 2;
        int customers = objects / 4;
        var pages = new Order[(orders + PageLength - 1) / PageLength][];
        int names = objects - orders - customers - pages.Length - 1;

        Customer? customer = null;
        for (int id = 0; id < orders; id++)
        {
            if (id % PageLength == 0)
            {
                pages[id / PageLength] = new Order[Math.Min(PageLength, orders - id)];
            }

            if (id % 2 == 0 && id / 2 < customers)
            {
                customer = new Customer(id / 2 < names ? $"c{id / 2}" : null);
            }

            pages[id / PageLength][id % PageLength] = new Order(id, customer);
        }

        return pages;
    }
}

internal sealed class Order(int id, Customer? customer)
{
    public int Id { get; } = id;

    public Customer? Customer { get; } = customer;
}

internal sealed class Customer(string? name)
{
    public string? Name { get; } = name;
}
