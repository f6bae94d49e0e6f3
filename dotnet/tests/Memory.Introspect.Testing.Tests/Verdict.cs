namespace Memory.Introspect.Testing.Tests;

internal static class Verdict
{
    public static T Throws<T>(Func<Task> check)
        where T : Exception => Assert.Throws<T>(() => check().GetAwaiter().GetResult());

    /// <summary>The message of a check that must find a leak.</summary>
    public static string Leak(Func<GrowthCheckOptions, Task> check)
    {
        using var folder = new TempFolder();
        return Throws<MemoryLeakException>(() => check(new() { Directory = folder.Root })).Message;
    }

    public static void Lacks(string part, string text) => Assert.True(!text.Contains(part, StringComparison.Ordinal), text, $"the text lacks '{part}'");
}
