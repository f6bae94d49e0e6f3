using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>A program with the one memory problem that <c>--of</c> names, or none. It works ten times a second.</summary>
[Scenario("symptom")]
internal static class SymptomScenario
{
    private const int Kilobyte = 1024;
    private const int Megabyte = 1024 * Kilobyte;

    internal static readonly List<byte[]> Uploads = [];
    internal static readonly List<Signup> Signups = [];
    internal static readonly Dictionary<int, byte[]> Thumbnails = [];
    internal static byte[]? Scratch;

    public static void Run(Arguments arguments)
    {
        string? symptom = arguments.Text("--of");
        Action<int> work = symptom switch
        {
            "event" => _ => Repeat(10, () => Ticker.Shared.Moved += new QuoteView().Redraw),
            "strings" => _ => Repeat(100, () => Signups.Add(new Signup(new string("<b>*Terms*</b>\u001b[2J".PadRight(200, '.').AsSpan())))),
            "finalizer" => _ => Repeat(10, () => GC.KeepAlive(new SpoolFile())),
            "buffers" => _ => Repeat(4, () => Uploads.Add(Filled(16 * Kilobyte))),
            "native" => _ => LeakNative(500 * Kilobyte),
            "healthy" => ReplaceThumbnails,
            "gen2" => _ => Repeat(4, () => Scratch = new byte[Megabyte]),
            "fragments" => _ => Scratch = new byte[Kilobyte],
            _ => throw new ArgumentException($"There is no symptom {symptom}."),
        };
        if (symptom == "fragments")
        {
            Fragment();
        }

        int round = 0;
        Repeat(100, () => work(round++));
        GC.Collect();
        Background.Repeat("work", () =>
        {
            work(round++);
            Thread.Sleep(100);
        });
        new Commands().On("leak-native", megabytes => LeakNative(int.Parse(megabytes, null) * Megabyte)).Serve();
    }

    private static void Repeat(int times, Action action)
    {
        for (int i = 0; i < times; i++)
        {
            action();
        }
    }

    private static byte[] Filled(int length)
    {
        byte[] bytes = new byte[length];
        Array.Fill(bytes, (byte)1);
        return bytes;
    }

    private static int LeakNative(int length)
    {
        IntPtr block = Marshal.AllocHGlobal(length);
        for (int offset = 0; offset < length; offset += 4 * Kilobyte)
        {
            Marshal.WriteByte(block, offset, 1);
        }

        return length;
    }

    // A cache of 16 MB that is full from the start, and whose entries keep changing.
    private static void ReplaceThumbnails(int round)
    {
        for (int i = 0; i < 20; i++)
        {
            Thumbnails[((round * 20) + i) % 2000] = Filled(8 * Kilobyte);
        }
    }

    // Each small survivor keeps the gap that its large neighbour leaves.
    private static void Fragment()
    {
        var neighbours = new List<byte[]>();
        Repeat(80, () =>
        {
            neighbours.Add(Filled(Megabyte));
            Uploads.Add(Filled(90_000));
        });
        neighbours.Clear();
    }
}

internal sealed class Ticker
{
    public static readonly Ticker Shared = new();

    public event EventHandler? Moved;

    public void Move() => Moved?.Invoke(this, EventArgs.Empty);
}

internal sealed class QuoteView
{
    private readonly byte[] _pixels = new byte[4096];

    public void Redraw(object? sender, EventArgs arguments) => _pixels[0]++;
}

internal sealed record Signup(string Terms);

internal sealed class SpoolFile
{
    private readonly byte[] _buffer = new byte[4096];

    ~SpoolFile()
    {
        Thread.Sleep(Timeout.Infinite);
        _buffer[0]++;
    }
}
