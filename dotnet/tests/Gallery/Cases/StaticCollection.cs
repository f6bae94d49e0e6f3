namespace Gallery;

internal sealed class StaticCollection : Case
{
    private static readonly Dictionary<int, Order> Orders = [];

    protected override void Operate(int number)
    {
        Orders[number] = new Order();
        if (IsFixed)
        {
            Orders.Remove(number - Limit);
        }
    }
}

internal sealed class Order : Payload;
