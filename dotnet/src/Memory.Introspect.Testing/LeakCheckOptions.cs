namespace Memory.Introspect.Testing;

/// <summary>Settings that all checks share.</summary>
public class LeakCheckOptions
{
    /// <summary>
    /// Where a failed check saves the heap and its page. It is created when needed.
    /// The default, null, is <c>leak-reports</c> in <see cref="AppContext.BaseDirectory"/>.
    /// </summary>
    public string? Directory { get; set; }
}
