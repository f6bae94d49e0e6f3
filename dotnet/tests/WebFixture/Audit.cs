using System.Runtime.CompilerServices;

namespace WebFixture;

internal static class Audit
{
    private static readonly List<Entry> Entries = [];

    /// <summary>Keeps 5 MB more, and returns the line that allocates them.</summary>
    public static int Leak()
    {
        for (int entry = 0; entry < 62_500; entry++)
        {
            Entries.Add(new Entry(Guid.Empty, Guid.Empty, Guid.Empty, DateTime.UtcNow));
        }

        return Entries[^1].Line;
    }

    private sealed record Entry(Guid User, Guid Order, Guid Session, DateTime Time, [CallerLineNumber] int Line = 0);
}
