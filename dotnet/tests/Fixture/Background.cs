namespace Fixture;

/// <summary>Threads that do not keep the process alive.</summary>
internal static class Background
{
    public static void Start(string name, Action body) =>
        new Thread(body.Invoke) { Name = name, IsBackground = true }.Start();

    public static void Repeat(string name, Action step) => Start(name, () =>
    {
        while (true)
        {
            step();
        }
    });
}
