using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>What counts as a leak suspect.</summary>
public sealed class LeakOptions
{
    /// <summary>The <see cref="LeakSuspect.Id"/> of each suspect to leave out, such as a cache that is known to fill.</summary>
    public IEnumerable<string>? IgnoredIds { get; set; }

    /// <summary>The fewest objects that a suspect gains from the first capture to the last, unless it gains 256 KB or more. The default is 20.</summary>
    public int? MinGrowthObjects { get; set; }

    /// <summary>The fewest bytes that a suspect gains from the first capture to the last. The default is 16 KB.</summary>
    public long? MinGrowthBytes { get; set; }

    internal void Write(Request writer)
    {
        if (Arguments.CopyOfNames(IgnoredIds, nameof(IgnoredIds)) is { } ids)
        {
            writer.WriteStrings("ignore", ids);
        }

        Arguments.RequirePositive(MinGrowthObjects, nameof(MinGrowthObjects));
        Arguments.RequirePositive(MinGrowthBytes, nameof(MinGrowthBytes));
        writer.WriteOptional("minGrowthObjects", MinGrowthObjects);
        writer.WriteOptional("minGrowthBytes", MinGrowthBytes);
    }
}
