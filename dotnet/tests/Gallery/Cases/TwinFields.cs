namespace Gallery;

/// <summary>Two fields of one type, of which only one grows.</summary>
internal sealed class TwinFields : Case
{
    private static readonly OrderBook Book = new();

    protected override void Operate(int number)
    {
        Book.History.Add(new Order());
        if (IsFixed && Book.History.Count > Limit)
        {
            Book.History.RemoveAt(0);
        }
    }
}

internal sealed class OrderBook
{
    public List<Order> Drafts { get; } = [];

    public List<Order> History { get; } = [];
}
