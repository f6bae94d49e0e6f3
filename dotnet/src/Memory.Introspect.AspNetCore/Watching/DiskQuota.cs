namespace Memory.Introspect.AspNetCore;

internal static class DiskQuota
{
    /// <summary>
    /// Deletes the oldest captures until the rest fit. The files of a capture share a name, which sorts by time.
    /// Returns the size of the one named <paramref name="latest"/> if that alone does not fit.
    /// </summary>
    public static long? Keep(IEnumerable<FileInfo> files, string latest, long quotaBytes)
    {
        (long kept, long? refused) = (0, null);
        var captures = files.GroupBy(file => Path.GetFileNameWithoutExtension(file.Name));
        foreach (var capture in captures.OrderByDescending(it => it.Key == latest).ThenByDescending(it => it.Key, StringComparer.Ordinal).ToArray())
        {
            long bytes = capture.Sum(file => file.Length);

            // One that could never fit does not push the others out.
            if (bytes > quotaBytes || (kept += bytes) > quotaBytes)
            {
                capture.ToList().ForEach(file => file.Delete());
                refused = capture.Key == latest ? bytes : refused;
            }
        }

        return refused;
    }
}
