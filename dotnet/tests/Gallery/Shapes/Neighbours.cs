namespace Gallery;

// Leaks beside something that invites the blame.

internal sealed class WhileAnotherShrinks : Case
{
    private static readonly List<Order> Kept = [];
    private static readonly List<byte[]> Backlog = [.. Enumerable.Range(0, 2000).Select(_ => new byte[2 * Payload.Bytes])];

    protected override void Operate(int number)
    {
        Kept.Add(new Order());
        Backlog.RemoveAt(Backlog.Count - 1);
    }
}

internal sealed class InsideALargeItem : Case
{
    private static readonly List<Workspace> Open = [new(new byte[20 << 20])];

    protected override void Operate(int number)
    {
        Open[0].Undo.Add(new Draft());
        if (number % 100 == 0)
        {
            Open.Add(new Workspace([]));
        }
    }
}

internal sealed record Workspace(byte[] Content)
{
    public List<Draft> Undo { get; } = [];
}

internal sealed class SmallerOfTwoLists : Case
{
    private static readonly Ledger Books = new();

    protected override void Operate(int number) => Books.Pending.Add(new Invoice());
}

internal sealed class Ledger
{
    public List<Invoice> Paid { get; } = [.. Enumerable.Range(0, 5000).Select(_ => new Invoice())];

    public List<Invoice> Pending { get; } = [];
}
