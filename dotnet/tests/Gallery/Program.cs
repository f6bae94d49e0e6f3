namespace Gallery;

/// <summary>Runs <c>CASE [--fixed]</c>: prints <c>ready</c>, then answers each <c>load</c> line with <c>done</c>.</summary>
internal static class Program
{
    private const int OperationsInALoad = 300;

    private static int Main(string[] args)
    {
        if (args.Length == 0 || Type.GetType($"Gallery.{args[0]}") is not { } type)
        {
            Console.Error.WriteLine("Name a class in the Cases folder.");
            return 2;
        }

        var chosen = (Case)Activator.CreateInstance(type)!;
        Case.IsFixed = args.Contains("--fixed");
        chosen.Start();
        Console.WriteLine("ready");
        for (int first = 0; Console.ReadLine() == "load"; first += OperationsInALoad)
        {
            chosen.Load(first, OperationsInALoad);
            Console.WriteLine("done");
        }

        return 0;
    }
}
