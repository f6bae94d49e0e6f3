using System.Collections.Concurrent;
using System.Globalization;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace Fixture.Inside;

/// <summary>
/// Values of every kind, and work that is stuck: a deadlock, awaits and timers. The line <c>print FIELD</c> gives
/// C#'s own text for a value, and <c>line NAME</c> a line of this file. With <c>--crash throw</c>, <c>fail-fast</c> or <c>abort</c> it only crashes.
/// </summary>
[Scenario("inside")]
internal static class InsideScenario
{
    private static readonly TaskCompletionSource Never = new();
    private static readonly List<object> Kept = [];
    private static readonly ConcurrentDictionary<string, int> Lines = new();

    public static void Run(Arguments arguments)
    {
        if (arguments.Text("--crash") is { } how)
        {
            new Thread(() => Crash(how)) { Name = "Doomed" }.Start();
            return;
        }

        var (values, plugin) = (new Values(), new AssemblyLoadContext("Plugin", isCollectible: true));
        Kept.Add(plugin.LoadFromAssemblyPath(typeof(OfPlugin).Assembly.Location).CreateInstance(typeof(OfPlugin).FullName!)!);
        plugin.Unload();
        Kept.AddRange(Enumerable.Range(0, 120).Select(_ => Outer()));
        Kept.AddRange(Enumerable.Range(0, 3).Select(_ => new Timer(values.Tick, values, 3_600_000, 60_000)));
        Kept.Add(new Timer(values.Tick));
        Kept.AddRange(Enumerable.Range(0, 50).Select(_ => new string('z', 100)));
        Kept.Add(new string('z', 99) + 'y');
        Kept.Add(Enumerable.Range(0, 500).Aggregate((object)new Tail(), (next, _) => new Link(next)));
        Kept.Add(Enumerable.Range(0, 3000).Aggregate((object)new EndOfTurns(), (next, _) => new Link(Tuple.Create(new[] { next }))));
        Kept.Add(Unlike(new EndOfUnlike()));
        (object timed, object untimed, var both) = (new Latch(), new Latch(), new Barrier(2));
        (object left, object middle, object right, var holding) = (new Gate(), new Gate(), new Gate(), new Barrier(3));
        Thread[] threads =
        [
            new(() => Lock(left, middle, right, holding)) { Name = "Left" },
            new(() => Lock(middle, right, left, holding)) { Name = "Middle" },
            new(() => Lock(right, left, middle, holding)) { Name = "Right" },
            new(() => Enter(timed, () => Monitor.TryEnter(untimed, TimeSpan.FromHours(1)), both)) { Name = "Timed" },
            new(() => Enter(untimed, () => Monitor.Enter(timed), both)) { Name = "Untimed" },
        ];
        foreach (Thread thread in threads)
        {
            thread.IsBackground = true;
            thread.Start();
        }

        // A thread first spins for a lock.
        SpinWait.SpinUntil(() => Monitor.LockContentionCount >= threads.Length && Lines.ContainsKey("lock"));
        Thread.Sleep(300);
        values.Error = Catch();
        new Commands().On("print", values.Print).On("line", name => Lines[name]).Serve();
        GC.KeepAlive(values);
    }

    private static void Crash(string how)
    {
        Kept.Add(Catch());
        if (how == "fail-fast")
        {
            Environment.FailFast(null);
        }

        Kept.Add(how == "abort" ? Abort() : Fail());
    }

    [DllImport("libc", EntryPoint = "abort")]
    private static extern int Abort();

    private static async Task Outer() => await Inner("order 7");

    private static async Task Inner(string order)
    {
        await Task.CompletedTask;
        await Never.Task;
        GC.KeepAlive(order);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Lock(object first, object second, object third, Barrier holding)
    {
        lock (first)
        {
            holding.SignalAndWait();
            lock (Note("lock", second))
            {
                GC.KeepAlive(third);
            }
        }
    }

    private static void Enter(object first, Action second, Barrier holding)
    {
        lock (first)
        {
            holding.SignalAndWait();
            second();
        }
    }

    /// <summary>A chain in which no type comes twice.</summary>
    private static object Unlike(object next)
    {
        foreach (Type type in typeof(object).Assembly.GetExportedTypes().Where(type => type.IsClass && !type.IsGenericType).Take(150))
        {
            next = Activator.CreateInstance(typeof(Link<>).MakeGenericType(type), next)!;
        }

        return next;
    }

    private static AggregateException Catch()
    {
        try
        {
            // A generated method's frame is in the exception's stack, but on no thread's.
            Expression<Func<string>> call = () => Fail().Trim();
            throw new AggregateException(call.Compile()());
        }
        catch (FormatException error)
        {
            return new AggregateException("Two went wrong", error, new TimeoutException("never thrown"));
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static string Fail() => throw Note("throw", new FormatException("Bad \x1b[2J input", new IOException("the cause")));

    private static T Note<T>(string name, T value, [CallerLineNumber] int line = 0)
    {
        Lines[name] = line;
        return value;
    }
}

internal enum Color : short
{
    Red = -1,
    Green = 2,
}

[Flags]
internal enum Access
{
    None = 0,
    Read = 1,
    Write = 2,
    Run = 8,
}

internal record struct Point(int X, Color Tint, string Label);

internal record struct Segment(Point From, DateTime At);

internal sealed class Gate;

internal sealed class Tail;

internal sealed class Latch;

internal sealed class EndOfTurns;

internal sealed class EndOfUnlike;

internal sealed class OfPlugin;

internal sealed record Link(object Next);

internal sealed record Link<T>(object Next);

internal sealed class Values
{
    public DateTime Utc { get; } = new DateTime(2024, 2, 29, 13, 14, 15, DateTimeKind.Utc).AddTicks(1_234_567);

    public DateTime Earliest { get; }

    public DateTime Latest { get; } = DateTime.MaxValue;

    public DateTimeOffset Offset { get; } = new(2024, 1, 1, 1, 0, 0, TimeSpan.FromMinutes(-210));

    public DateOnly Day { get; } = new(1999, 12, 31);

    public TimeSpan Span { get; } = -new TimeSpan(3, 4, 5, 6, 7);

    public decimal Price { get; } = -0.0420m;

    public decimal Largest { get; } = decimal.MaxValue;

    public Guid Id { get; } = Guid.NewGuid();

    public Color Named { get; } = Color.Red;

    public Access Flags { get; } = Access.Read | Access.Run;

    public DayOfWeek OfTheFramework { get; } = DayOfWeek.Friday;

    public int? Some { get; } = 5;

    public object Boxed { get; } = 2.5;

    public Access Unnamed { get; } = (Access)5;

    public Segment Nested { get; } = new(new(3, Color.Green, "three"), new(2000, 1, 2));

    public Point[] Points { get; } = [new(1, Color.Red, "one"), new(2, Color.Green, "two")];

    public Color[] Colors { get; } = [Color.Green];

    public List<long> Numbers { get; } = [.. Enumerable.Range(0, 1500).Select(number => (long)number)];

    public Dictionary<string, decimal> Prices { get; } = WithoutTea(new() { ["jam"] = 1.5m, ["tea"] = 2, ["egg"] = 3 });

    public HashSet<Color> Set { get; } = [Color.Red];

    public ConcurrentDictionary<int, Gate> Gates { get; } = new(Enumerable.Range(0, 100).ToDictionary(key => key * 31, _ => new Gate()));

    public Exception? Error { get; set; }

    public Exception Ring { get; } = InItself(new FormatException(new string('m', 3_000_000)));

    public Exception Many { get; } = new AggregateException(Enumerable.Range(0, 25).Select(_ => new TimeoutException()));

    public Delegate Generated { get; } = Expression.Lambda<Func<int>>(Expression.Constant(7)).Compile();

    public object Unlike { get; } = new HashSet();

    public TimerCallback Handlers { get; }

    public Values() => Handlers = (TimerCallback)Tick + Static;

    public void Tick(object? state) => GC.KeepAlive(this);

    public object Print(string name) => GetType().GetProperty(name)!.GetValue(this) switch
    {
        IFormattable date and (DateTime or DateTimeOffset or DateOnly) => date.ToString("O", CultureInfo.InvariantCulture),
        var other => other!,
    };

    private static FormatException InItself(FormatException error)
    {
        typeof(Exception).GetField("_innerException", BindingFlags.Instance | BindingFlags.NonPublic)!.SetValue(error, error);
        return error;
    }

    private static void Static(object? state) => GC.KeepAlive(state);

    private static Dictionary<string, decimal> WithoutTea(Dictionary<string, decimal> prices)
    {
        prices.Remove("tea");
        return prices;
    }
}
