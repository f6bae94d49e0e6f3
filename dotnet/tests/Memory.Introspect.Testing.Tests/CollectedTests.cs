using System.Runtime.Loader;
using System.Text.RegularExpressions;

namespace Memory.Introspect.Testing.Tests;

internal static class CollectedTests
{
    private static readonly List<Widget> Pinned = [];
    private static readonly List<Widget> Recent = [];

    [Test(AllRuntimes = true)]
    public static void A_failure_follows_the_instance_and_saves_a_heap_without_markers()
    {
        using var folder = new TempFolder();
        Recent.Add(new Widget());
        MemoryLeakException leak = Verdict.Throws<MemoryLeakException>(() => LeakAssert.CollectedAsync(watch =>
        {
            watch.Add(new Widget(), "freed");
            Pinned.Add(watch.Add(new Widget(), "kept"));
        }, new() { Directory = folder["new"] }));

        Assert.Contains("1 of 2 watched objects", leak.Message);
        Assert.Contains("Widget \"kept\" is held by:", leak.Message);
        Assert.Contains("Pinned -> List<", leak.Message);
        Assert.Contains("Likely: a long-lived collection", leak.Message);
        Array.ForEach(["Recent", "freed", "Marker", "stack"], part => Verdict.Lacks(part, leak.Message));
        Assert.Contains($"Heap: {leak.HeapPath}", leak.Message);
        Assert.Contains("<html", File.ReadAllText(leak.PagePath!));
        using var saved = MemoryGraph.Load(leak.HeapPath!);
        Assert.Equal(2, saved.PathsToRoot("Widget").ObjectCount);
        Verdict.Lacks("Marker", saved.PathsToRoot("Widget").ToString());
    }

    [Test]
    public static void Failing_checks_in_parallel_each_name_only_their_own_holder()
    {
        Task<string> Fail(List<Widget> holder) =>
            Task.Run(() => Verdict.Leak(options => LeakAssert.CollectedAsync(watch => holder.Add(watch.Add(new Widget())), options)));

        (Task<string> pinned, Task<string> recent) = (Fail(Pinned), Fail(Recent));
        Assert.Contains("CollectedTests.Pinned", pinned.Result);
        Assert.Contains("CollectedTests.Recent", recent.Result);
        Verdict.Lacks("Recent", pinned.Result);
        Verdict.Lacks("Pinned", recent.Result);
        Verdict.Lacks("Marker", pinned.Result + recent.Result);
    }

    [Test]
    public static void A_thread_that_throws_during_one_snapshot_costs_no_names() =>
        Assert.Contains("CollectedTests.Pinned", LeakBesideAThrow(endsWhen: () => ProcFs.Children(Environment.ProcessId).Any()));

    [Test]
    public static void A_thread_that_stays_in_an_exception_filter_leads_to_a_walk() =>
        Assert.Contains("static Pinned -> List<", LeakBesideAThrow(endsWhen: () => false));

    [Test]
    public static void A_captured_publisher_is_blamed_even_where_the_tests_variable_holds_the_object_too()
    {
        string message = Verdict.Leak(options =>
        {
            var publisher = new Publisher();
            Widget? kept = null;
            return LeakAssert.CollectedAsync(watch => { publisher.Changed += (kept = watch.Add(new Widget())).Redraw; }, options);
        });

        Assert.Contains($"the test's variable -> {typeof(Publisher)}.Changed -> Action._target -> {typeof(Widget)}", message);
        Assert.Contains("Likely: subscribed to an event", message);
        Verdict.Lacks("held only", message);
    }

    [Test]
    public static void Like_survivors_are_printed_once_and_do_not_crowd_out_another_type()
    {
        using var folder = new TempFolder();
        var others = new List<Publisher>();
        string message = Assert.Throws<MemoryLeakException>(() => LeakAssert.Collected(watch =>
        {
            Pinned.AddRange(Enumerable.Range(0, 30).Select(_ => watch.Add(new Widget())));
            others.Add(watch.Add(new Publisher()));
        }, new() { Directory = folder.Root })).Message;
        Assert.True(Regex.Matches(message, "Pinned").Count == 1 && message.Contains($"9 x {typeof(Widget)} is held by"), message);
        Assert.Contains($"{typeof(Publisher)} is held by", message);
    }

    [Test(AllRuntimes = true)]
    public static void A_context_that_does_not_unload_is_blamed_on_what_holds_its_object_and_not_on_its_own_static()
    {
        var handlers = new List<object>();
        void Unload(LeakWatch watch, bool keeps)
        {
            AssemblyLoadContext context = watch.Add(new AssemblyLoadContext("plug-in", isCollectible: true));
            Type plugIn = context.LoadFromAssemblyPath(typeof(PlugIn).Assembly.Location).GetType(typeof(PlugIn).FullName!)!;
            object instance = plugIn.GetProperty(nameof(PlugIn.Instance))!.GetValue(null)!;
            handlers.AddRange(keeps ? [instance] : []);
            context.Unload();
        }

        LeakAssert.Collected(watch => Unload(watch, keeps: false));
        string message = Verdict.Leak(options => LeakAssert.CollectedAsync(watch => Unload(watch, keeps: true), options));
        Assert.True(Regex.IsMatch(message, @"List<object> -> \S*PlugIn -> \S*LoaderAllocator"), message);
        Array.ForEach(["handle", "static Instance", "PlugIn.Instance"], part => Verdict.Lacks(part, message));
    }

    [Test]
    public static void A_body_that_returns_a_value_task_is_awaited()
    {
        static async ValueTask FailLater(Widget widget)
        {
            await Task.Yield();
            throw new FormatException(widget.ToString());
        }

        Verdict.Throws<FormatException>(() => LeakAssert.CollectedAsync(watch => FailLater(watch.Add(new Widget()))));
    }

    [Test]
    public static Task Objects_that_wait_for_a_finalizer_or_for_ending_work_pass() => LeakAssert.CollectedAsync(watch =>
    {
        watch.Add(new Finalizable(watch.Add(new Widget())));
        new Thread(widget =>
        {
            Thread.Sleep(400);
            GC.KeepAlive(widget);
        }).Start(watch.Add(new Widget()));
    });

    [Test]
    public static void Misuse_and_the_bodys_own_exception_are_not_verdicts()
    {
        LeakWatch? escaped = null;
        Assert.Contains("registered nothing", Verdict.Throws<InvalidOperationException>(() => LeakAssert.CollectedAsync(watch => { escaped = watch; })).Message);
        Assert.Contains("has ended", Assert.Throws<InvalidOperationException>(() => escaped!.Add(new Widget())).Message);
        Verdict.Throws<FormatException>(() => LeakAssert.CollectedAsync(_ => Task.FromException(new FormatException())));
        Verdict.Throws<OperationCanceledException>(() => LeakAssert.CollectedAsync(watch => watch.Add(new Widget()), null, new CancellationToken(true)));
    }

    [Test]
    public static void A_folder_that_cannot_be_made_does_not_hide_the_leak()
    {
        using var folder = new TempFolder();
        File.WriteAllText(folder["file"], "");
        MemoryLeakException leak = Verdict.Throws<MemoryLeakException>(() =>
            LeakAssert.CollectedAsync(watch => Pinned.Add(watch.Add(new Widget())), new() { Directory = folder["file"] }));
        Assert.Contains("CollectedTests.Pinned", leak.Message);
        Assert.Contains("The heap was not saved", leak.Message);
        Assert.True(leak is { HeapPath: null, PagePath: null });
    }

    /// <summary>The message of a failing check, during which another thread waits in an exception filter.</summary>
    private static string LeakBesideAThrow(Func<bool> endsWhen)
    {
        using ManualResetEventSlim entered = new(), released = new();
        bool Filter()
        {
            entered.Set();
            return released.Wait(Timeout.Infinite);
        }

        var thrower = new Thread(() =>
        {
            try
            {
                throw new InvalidOperationException();
            }
            catch (InvalidOperationException) when (Filter())
            {
            }
        });
        thrower.Start();
        entered.Wait();
        Task<string> check = Task.Run(() => Verdict.Leak(options => LeakAssert.CollectedAsync(watch => Pinned.Add(watch.Add(new Widget())), options)));
        SpinWait.SpinUntil(() => check.IsCompleted || endsWhen());
        released.Set();
        thrower.Join();
        return check.Result;
    }

    private sealed class Widget
    {
        public int Redraws { get; private set; }

        public void Redraw() => Redraws++;
    }

    private sealed class PlugIn
    {
        public static PlugIn Instance { get; } = new();
    }

    private sealed class Publisher
    {
        public event Action? Changed;

        public void Publish() => Changed?.Invoke();
    }

    private sealed class Finalizable(Widget widget)
    {
        ~Finalizable() => widget.Redraw();
    }
}
