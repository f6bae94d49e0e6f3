namespace Memory.Introspect.Tests;

/// <summary>Marks a public static method, which may return a task, as a test.</summary>
[AttributeUsage(AttributeTargets.Method)]
internal sealed class TestAttribute : Attribute
{
    /// <summary>Whether to run on every runtime, and not only on the latest.</summary>
    public bool AllRuntimes { get; set; }

    /// <summary><c>NAME=VALUE</c> settings for the test's process, with spaces between them.</summary>
    public string Environment { get; set; } = "";
}

/// <summary>Ends a test that cannot run here.</summary>
internal sealed class SkipException(string reason) : Exception(reason);
