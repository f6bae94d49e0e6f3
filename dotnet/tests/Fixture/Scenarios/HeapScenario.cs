using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>Known counts of known types, held by each kind of root.</summary>
[Scenario("heap")]
internal static class HeapScenario
{
    // Tests look for these names among the roots.
    internal static readonly Dictionary<int, CacheEntry> Cache = [];
    internal static readonly ConditionalWeakTable<WeakKey, WeakValue> Attached = [];
    internal static readonly List<object> Kept = [];
    internal static ListNode? ListHead;
    internal static Order[][]? Orders;
    internal static List<object>[]? Tangled;

    internal static event Action? Published;

    public static void Run(Arguments arguments)
    {
        FillStatics(arguments.Number("--list", 3000));
        HoldByHandles();
        HoldOnStack();
        if (arguments.Has("--objects"))
        {
            Orders = OrderBook.Build(arguments.Number("--objects", 0));
        }

        if (arguments.Has("--tangle"))
        {
            Tangled = Tangle.Build(arguments.Number("--tangle", 0));
        }

        using GcListener? listener = arguments.Has("--listener") ? new GcListener() : null;
        if (arguments.Has("--churn"))
        {
            Churn();
            Churn();
        }

        if (arguments.Has("--collect"))
        {
            Background.Repeat("collect", () =>
            {
                GC.Collect();
                Thread.Sleep(1);
            });
        }

        byte[] pages = new byte[arguments.Number("--pages", 0) << 20];
        string Rewrite(string _)
        {
            Array.Fill(pages, (byte)1);
            return "rewritten";
        }

        Rewrite("");
        new Commands().On("rewrite", Rewrite).On("collect", _ => Collect()).Serve();
    }

    private static string Collect()
    {
        GC.Collect();
        return "collected";
    }

    // Not inlined, so that no stack slot of the caller holds one of these objects.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void FillStatics(int listLength)
    {
        Times(1000, () => Cache.Add(Cache.Count, new CacheEntry(Cache.Count)));
        Times(500, () => Published += new Subscriber().Receive);
        Published?.Invoke();
        Times(listLength, () => ListHead = new ListNode(ListHead));
        Times(100, () =>
        {
            var key = new WeakKey();
            Kept.Add(key);
            Attached.Add(key, new WeakValue());
        });
        Times(7, () => Kept.Add(new WeakReference(new WeaklyHeld())));
        Times(11, () => Kept.Add(new Left.Twin()));
        Times(22, () => Kept.Add(new Right.Twin()));
        Kept.Add(new Größe日本());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void HoldByHandles()
    {
        _ = GCHandle.Alloc(new HandleHeld());
        _ = GCHandle.Alloc(new byte[4321], GCHandleType.Pinned);
    }

    private static void HoldOnStack()
    {
        var created = new TaskCompletionSource();
        Background.Start("holder", () =>
        {
            var held = new StackHeld();
            created.SetResult();
            Thread.Sleep(Timeout.Infinite);
            GC.KeepAlive(held);
        });
        created.Task.Wait();
    }

    private static void Churn()
    {
        byte[][] recent = new byte[1024][];
        Background.Repeat("churn", () =>
        {
            for (int i = 0; i < recent.Length; i++)
            {
                recent[i] = new byte[i];
            }

            Thread.Yield();
        });
    }

    private static void Times(int count, Action step)
    {
        for (int i = 0; i < count; i++)
        {
            step();
        }
    }

    private sealed class GcListener : EventListener
    {
        private const EventKeywords GcKeyword = (EventKeywords)1;

        protected override void OnEventSourceCreated(EventSource eventSource)
        {
            if (eventSource.Name == "Microsoft-Windows-DotNETRuntime")
            {
                EnableEvents(eventSource, EventLevel.Informational, GcKeyword);
            }
        }
    }
}

internal sealed class CacheEntry(int key)
{
    public int Key { get; } = key;
}

internal sealed class Subscriber
{
    public int Received { get; private set; }

    public void Receive() => Received++;
}

internal sealed class ListNode(ListNode? next)
{
    public ListNode? Next { get; } = next;
}

internal sealed class WeakKey;

internal sealed class WeakValue;

internal sealed class StackHeld;

internal sealed class HandleHeld;

internal sealed class WeaklyHeld;

internal sealed class Größe日本;

internal static class Left
{
    internal sealed class Twin;
}

internal static class Right
{
    internal sealed class Twin;
}
