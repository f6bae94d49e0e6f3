using System.Runtime.CompilerServices;

namespace Fixture;

/// <summary>Objects whose holders are easy to get wrong. <c>grow</c> adds to one of two types that share a name.</summary>
[Scenario("holders")]
internal static class HoldersScenario
{
    internal static readonly ConditionalWeakTable<WeakKey, byte[]> Attached = [];
    internal static readonly List<object> Twins = [];
    internal static readonly List<HeldTwice> ByAge = [];
    internal static readonly Dictionary<int, HeldTwice> ById = [];
    internal static WeakKey? Key;
    internal static Sharer? FirstSharer;
    internal static Sharer? SecondSharer;
    internal static RingLink? Ring;
    internal static ListNode? Chain;

    [ThreadStatic]
    internal static ThreadHeld? OfThread;

    public static void Run(Arguments arguments)
    {
        Fill();
        new Commands().On("grow", _ => Grow()).Serve();
    }

    // Not inlined, so that no stack slot of the caller holds one of these objects.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Fill()
    {
        Users.Fill();
        Products.Fill();
        OfThread = new ThreadHeld();
        Attached.Add(Key = new WeakKey(), new byte[1_000_000]);
        byte[] shared = new byte[10_000_000];
        (FirstSharer, SecondSharer) = (new Sharer(shared), new Sharer(shared));
        RingLink last = Ring = new RingLink();
        for (int i = 0; i < 1000; i++)
        {
            Ring = last.Next = new RingLink { Next = Ring };
            Chain = new ListNode(Chain);
            ByAge.Add(ById[i] = new HeldTwice());
            Twins.Add(new Left.Twin());
            Twins.Add(new Right.Twin());
        }
    }

    private static int Grow()
    {
        Twins.AddRange(Enumerable.Range(0, 2000).Select(_ => new Left.Twin()));
        return Twins.Count;
    }

    private static class Users
    {
        private static List<object>? _cache;

        public static void Fill() => (_cache ??= []).Add(new CachedUser());
    }

    private static class Products
    {
        private static List<object>? _cache;

        public static void Fill() => (_cache ??= []).Add(new CachedProduct());
    }
}

internal sealed class CachedUser;

internal sealed class CachedProduct;

internal sealed class ThreadHeld;

internal sealed class HeldTwice;

internal sealed record Sharer(byte[] Shared);

internal sealed class RingLink
{
    public RingLink? Next { get; set; }
}
