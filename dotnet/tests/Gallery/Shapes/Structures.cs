using System.Collections.Concurrent;

namespace Gallery;

// Leaks in containers that are not one array.

internal sealed class AlternatingChain : Case
{
    private static Revision? s_latest;

    protected override void Operate(int number) => s_latest = new Revision(new Edit(s_latest));
}

internal sealed class Revision(Edit edit) : Payload
{
    public Edit Edit => edit;
}

internal sealed record Edit(Revision? Before);

internal sealed class Trie : Case
{
    private static readonly Prefix Words = new();

    protected override void Operate(int number)
    {
        Prefix node = Words;
        foreach (char digit in $"{(uint)number * 2654435761:x8}")
        {
            node = node.Next.TryGetValue(digit, out Prefix? next) ? next : node.Next[digit] = new Prefix();
        }
    }
}

internal sealed class Prefix
{
    public Dictionary<char, Prefix> Next { get; } = [];
}

internal sealed class Shards : Case
{
    private static readonly List<Order>[] Parts = [.. Enumerable.Range(0, 200).Select(_ => new List<Order>())];

    protected override void Operate(int number) => Parts[number % Parts.Length].Add(new Order());
}

internal sealed class LruWithoutEviction : Case
{
    private static readonly LinkedList<Product> Recency = [];
    private static readonly Dictionary<int, LinkedListNode<Product>> Index = [];

    protected override void Operate(int number) => Index[number] = Recency.AddFirst(new Product());
}

internal sealed class DictionaryOfLists : Case
{
    private static readonly Dictionary<int, List<Order>> ByCustomer = [];

    protected override void Operate(int number)
    {
        ByCustomer.TryAdd(number % 40, []);
        ByCustomer[number % 40].Add(new Order());
    }
}

internal sealed class GrowingQueue : Case
{
    private static readonly ConcurrentQueue<Email> Unsent = new();

    protected override void Operate(int number) => Unsent.Enqueue(new Email());
}

internal sealed class GrowingTree : Case
{
    private static readonly SortedDictionary<int, Order> ByTime = [];

    protected override void Operate(int number) => ByTime[number] = new Order();
}
