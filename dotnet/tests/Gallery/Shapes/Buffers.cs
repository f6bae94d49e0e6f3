using System.Text;

namespace Gallery;

// Leaks with no object for an item. No shape in this folder has a fixed twin.

internal sealed class GrowingStream : Case
{
    private static readonly MemoryStream Recording = new();

    protected override void Operate(int number) => Recording.Write(new byte[Payload.Bytes]);
}

internal sealed class GrowingNumbers : Case
{
    private static readonly List<long> Samples = [];

    protected override void Operate(int number) => Samples.AddRange(Enumerable.Repeat<long>(number, 200));
}

internal sealed class GrowingText : Case
{
    private static readonly StringBuilder Log = new();

    protected override void Operate(int number) => Log.Append(Payload.Text(number));
}

internal sealed class GrowingStructs : Case
{
    private static readonly Dictionary<Guid, DateTime> Seen = [];

    public override int OperationsInALoad => 15_000;

    protected override void Operate(int number) => Seen[Guid.NewGuid()] = DateTime.UtcNow;
}

internal sealed class RepeatedHandler : Case
{
    private static event Action? Ticked;

    public override int OperationsInALoad => 3000;

    public static void Tick() => Ticked?.Invoke();

    protected override void Operate(int number) => Ticked += Console.Out.Flush;
}

/// <summary>The compiler keeps one delegate for the lambda, so no object is new.</summary>
internal sealed class RepeatedDelegate : Case
{
    private static event Action? Ticked;

    public override int OperationsInALoad => 3000;

    public static void Tick() => Ticked?.Invoke();

    protected override void Operate(int number) => Ticked += static () => { };
}
