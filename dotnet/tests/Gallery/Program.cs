using Memory.Introspect;

namespace Gallery;

/// <summary>
/// Runs <c>CASE [--fixed]</c>: prints <c>ready</c>, then answers each line with <c>done</c>. A line is <c>load</c>,
/// <c>snapshot FILE</c>, or <c>repeat MILLISECONDS</c> for one operation in each such time from then on.
/// </summary>
internal static class Program
{
    private static int Main(string[] args)
    {
        if (args.Length == 0 || Type.GetType($"Gallery.{args[0]}") is not { } type)
        {
            Console.Error.WriteLine("Name a class in the Cases, Reported or Shapes folder.");
            return 2;
        }

        var chosen = (Case)Activator.CreateInstance(type)!;
        Case.IsFixed = args.Contains("--fixed");
        chosen.Start();
        Console.WriteLine("ready");
        for (int first = 0; Console.ReadLine()?.Split(' ', 2) is { } words; Console.WriteLine("done"))
        {
            switch (words)
            {
                case ["load"]:
                    chosen.Load(first, chosen.OperationsInALoad);
                    first += chosen.OperationsInALoad;
                    break;
                case ["snapshot", string path]:
                    SaveSnapshot(path);
                    break;
                case ["repeat", string milliseconds]:
                    Repeat(chosen, first, int.Parse(milliseconds, null));
                    break;
                default:
                    Console.Error.WriteLine($"There is no command {words[0]}.");
                    return 2;
            }
        }

        return 0;
    }

    private static void SaveSnapshot(string path)
    {
        var introspector = MemoryIntrospector.Create(new() { HeapCapture = HeapCaptureMode.Snapshot });
        using MemoryGraphResult result = introspector.CollectMemoryGraphAsync(Environment.ProcessId).GetAwaiter().GetResult();
        (result.Success ? result.Graph : throw result.Exception).SaveToDisk(path);
    }

    private static void Repeat(Case chosen, int next, int milliseconds) => new Thread(() =>
    {
        while (true)
        {
            chosen.Load(next++, 1);
            Thread.Sleep(milliseconds);
        }
    })
    { IsBackground = true }.Start();
}
