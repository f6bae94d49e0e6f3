namespace Patient;

/// <summary>The holders that a watcher has to name, and the requests that run beside it.</summary>
internal static class Store
{
    /// <summary>For each item: itself, and its place in its collection. A collection that doubled could not come near the limit.</summary>
    private const int OrderBytes = 40, AccountBytes = 60;

    private static readonly List<Order[]> Pages = [];
    private static readonly List<Order> Orders = [];
    private static readonly Dictionary<int, Order> Accounts = [];
    private static readonly Order[]?[] Sessions = new Order[]?[200];

    /// <summary>Adds about half of what is missing to the static of that name.</summary>
    public static void Grow(string holder, long missingBytes)
    {
        if (holder is nameof(Pages))
        {
            Pages.AddRange(Enumerable.Range(0, (int)(missingBytes / 2 / OrderBytes / 100)).Select(_ => NewPage()));
            return;
        }

        bool isList = holder is nameof(Orders);
        int items = (int)(missingBytes / (isList ? OrderBytes : AccountBytes));
        if (Orders.Count + Accounts.Count == 0)
        {
            _ = isList ? Orders.EnsureCapacity(items + (items / 10)) : Accounts.EnsureCapacity(items);
        }

        for (int i = 0; i < items / 2; i++)
        {
            if (isList)
            {
                Orders.Add(new(i, i));
            }
            else
            {
                Accounts[Accounts.Count] = new(i, i);
            }
        }
    }

    /// <summary>Allocates about 15 MB a second, of which some lives long enough to need the full collection that comes every few seconds.</summary>
    public static void Serve()
    {
        for (int request = 1; ; request++)
        {
            for (int page = 0; page < 10; page++)
            {
                Sessions[request / 4 % Sessions.Length] = NewPage();
            }

            if (request % 1500 == 0)
            {
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            }

            Thread.Sleep(2);
        }
    }

    private static Order[] NewPage()
    {
        var page = new Order[100];
        for (int i = 0; i < page.Length; i++)
        {
            page[i] = new(i, i);
        }

        return page;
    }

    private sealed record Order(long Number, long Total);
}
