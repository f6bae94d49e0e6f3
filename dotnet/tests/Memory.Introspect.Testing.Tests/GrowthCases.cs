using System.Collections.Concurrent;
using System.Runtime.InteropServices;
using System.Text;
using Xunit.Sdk;

namespace Memory.Introspect.Testing.Tests;

/// <summary>Compiled twice, as <see cref="ViewModelChecks"/> is. Each row has a name, and a pattern for its outcome: "passed", or the exception's type and message.</summary>
public static class GrowthCases
{
    [ThreadStatic]
    private static List<byte[]>? _onThread;

    public static void Collections(Action<string, string, Func<GrowthCheckOptions, Task>> row)
    {
        row("MemoryStream", @"MemoryLeak.*MemoryStream \+1,048,576 B a call, held by the test's variable", options =>
        {
            (var stream, byte[] block) = (new MemoryStream(), new byte[1 << 20]);
            (options.WarmUpCalls, options.CallsPerRound) = (70, 15);
            return LeakAssert.NoGrowthAsync(() => stream.Write(block), options);
        });
        row("List<long> with room to spare", @"MemoryLeak.*List<long> \+8 B a call, held by the test's variable", options =>
        {
            var ticks = new List<long>(100_000);
            return LeakAssert.NoGrowthAsync(() => ticks.Add(1), options);
        });
        row("StringBuilder", @"MemoryLeak.*StringBuilder \+2\d B a call", options =>
        {
            var log = new StringBuilder();
            return LeakAssert.NoGrowthAsync(() => log.Append("0123456789"), options);
        });
        row("An array in a variable", @"MemoryLeak.*  byte\[\] \+2,000 B a call, held by the test's variable", options =>
        {
            byte[] text = [];
            return LeakAssert.NoGrowthAsync(() => text = new byte[text.Length + 2000], options);
        });
        row("Dictionary of structs", @"MemoryLeak.*Dictionary<[\w.]*Guid, [\w.]*DateTime> \+36 B a call", options =>
        {
            var seen = new Dictionary<Guid, DateTime>();
            return LeakAssert.NoGrowthAsync(() => seen[Guid.NewGuid()] = DateTime.UtcNow, options);
        });
        row("A collection with no known count", "MemoryLeak.*ConcurrentQueue<long>", options =>
        {
            var queue = new ConcurrentQueue<long>();
            return LeakAssert.NoGrowthAsync(() => queue.Enqueue(1), options);
        });
        row("The same handler", @"MemoryLeak.*\+1\.0 .*Publisher.*subscribed to an event", options =>
        {
            (var publisher, Action handler) = (new Publisher(), () => { });
            options.WarmUpCalls = 1100;
            return LeakAssert.NoGrowthAsync(() => publisher.Changed += handler, options);
        });
        row("10 KB on one call in 20", @"MemoryLeak.*\+0\.05 byte\[\], \+51\d B a call", options =>
        {
            (var kept, int calls) = (new List<byte[]>(), 0);
            return LeakAssert.NoGrowthAsync(() => kept.AddRange(++calls % 20 == 0 ? [new byte[10_240]] : []), options);
        });
    }

    public static void Threads(Action<string, string, Func<GrowthCheckOptions, Task>> row)
    {
        row("ThreadLocal", @"MemoryLeak.*\+(1\.0|0\.9\d?) byte\[\]", async options =>
        {
            using var local = new ThreadLocal<List<byte[]>>(() => []);
            await LeakAssert.NoGrowthAsync(() => local.Value!.Add(new byte[10_240]), options);
        });
        row("ThreadStatic", @"MemoryLeak.*\+(1\.0|0\.9\d?) byte\[\]", options => LeakAssert.NoGrowthAsync(() => (_onThread ??= []).Add(new byte[10_240]), options));
        row("A thread", @"MemoryLeak.*\+(1\.0\d?|0\.9\d?) threads a call", async options =>
        {
            (var end, var threads) = (new TaskCompletionSource(), new List<Thread>());
            try
            {
                await LeakAssert.NoGrowthAsync(() =>
                {
                    threads.Add(new Thread(end.Task.Wait, 128 << 10));
                    threads[^1].Start();
                }, options);
            }
            finally
            {
                end.SetResult();
                threads.ForEach(thread => thread.Join());
            }
        });
        row("A descriptor", @"MemoryLeak.*\+(1\.0\d?|0\.9\d?) descriptors a call", options =>
            LeakAssert.NoGrowthAsync(() => File.OpenHandle(typeof(object).Assembly.Location).SetHandleAsInvalid(), options));
        row("Native memory over its limit", @"MemoryLeak.*\+([5-9]|1[0-4])\d,\d+ B of native memory a call", options =>
        {
            options.MaxNativeBytesPerCall = 10_000;
            return LeakAssert.NoGrowthAsync(() => Marshal.AllocHGlobal(102_400), options);
        });
        row("Native memory that is freed", "^passed", options =>
        {
            options.MaxNativeBytesPerCall = 1000;
            return LeakAssert.NoGrowthAsync(() => Marshal.FreeHGlobal(Marshal.AllocHGlobal(102_400)), options);
        });
    }

    public static void Endings(Action<string, string, Func<GrowthCheckOptions, Task>> row)
    {
        row("A ValueTask that throws", "^FormatException", options => LeakAssert.NoGrowthAsync(() => FailLater(), options));
        row("A method that returns a ValueTask<T>", "^FormatException", options => LeakAssert.NoGrowthAsync(FailLaterWithResult, options));
        row("A cache that fills", "^passed", options => LeakAssert.NoGrowthAsync(Cache(call => call % 700), options));
        row("Growth that slows", @"^Inconclusive.*not in step.*Item, ", options => LeakAssert.NoGrowthAsync(Cache(call => (int)(30 * Math.Cbrt(call))), options));
        row("The test's output", "^passed", options =>
        {
            (var output, string line) = (new TestOutputHelper(), new string('x', 1024));
            return LeakAssert.NoGrowthAsync(() => output.WriteLine(line), options);
        });
    }

    private static Action Cache(Func<int, int> key)
    {
        (var cache, int calls) = (new Dictionary<int, Item>(), 0);
        return () => cache[key(calls++)] = new Item();
    }

    private static async ValueTask FailLater() => await FailLaterWithResult();

    private static async ValueTask<int> FailLaterWithResult()
    {
        await Task.Yield();
        throw new FormatException();
    }

    private sealed class Item;

    private sealed class Publisher
    {
        public event Action? Changed;

        public void Publish() => Changed?.Invoke();
    }
}
