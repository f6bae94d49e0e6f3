namespace Memory.Introspect;

/// <summary>The checks that turn misuse into an exception at the call.</summary>
internal static class Arguments
{
    internal static ArgumentOutOfRangeException OutOfRange(string name, object value, string rule) => new(name, value, $"{name} {rule}.");

    internal static void RequirePositive(long? value, string name)
    {
        if (value <= 0)
        {
            throw OutOfRange(name, value, "must be greater than zero");
        }
    }

    internal static string[]? CopyOfNames(IEnumerable<string>? names, string name)
    {
        // Not with LINQ, which every Create would then load.
        string[]? copy = names is null ? null : new List<string>(names).ToArray();
        return copy is not null && Array.IndexOf(copy, null) >= 0 ? throw new ArgumentException($"{name} must not hold null.", name) : copy;
    }

    /// <summary>Resolves a path now, since the current directory may change before a job uses it.</summary>
    internal static string FullPath(string path)
    {
        ArgumentNullException.ThrowIfNull(path);
        return Path.GetFullPath(path);
    }
}
