namespace Gallery;

// No leaks, although some holder grows.

internal sealed class FillingRing : Case
{
    private static readonly Order?[] Ring = new Order[1000];

    protected override void Operate(int number) => Ring[number % Ring.Length] = new Order();
}

internal sealed class MovingItems : Case
{
    private static readonly Queue<Order> Waiting = new(Enumerable.Range(0, 2000).Select(_ => new Order()));
    private static readonly List<Order> Done = [];

    protected override void Operate(int number) => Done.Add(Waiting.Dequeue());
}

internal sealed class ResizedOnce : Case
{
    private static byte[] s_scratch = new byte[64 << 10];

    protected override void Operate(int number)
    {
        s_scratch[number]++;
        if (number == 700)
        {
            Array.Resize(ref s_scratch, 4 << 20);
        }
    }
}

internal sealed class RebuiltList : Case
{
    private static List<Order> s_page = [];

    public override void Load(int first, int count)
    {
        s_page = [];
        base.Load(first, count);
    }

    protected override void Operate(int number) => s_page.Add(new Order());
}
