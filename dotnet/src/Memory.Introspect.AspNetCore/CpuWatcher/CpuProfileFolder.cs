using System.Globalization;

namespace Memory.Introspect.AspNetCore;

/// <summary>The CPU watcher's files. Others in the same folder are neither counted nor touched.</summary>
internal sealed class CpuProfileFolder(string root, long maxBytes)
{
    public string HistoryFile => Path.Combine(root, "cpu-watcher.state");

    public void Create() => Directory.CreateDirectory(root);

    /// <summary>Throws what the first capture would.</summary>
    public void Probe()
    {
        Create();
        File.Create(Path.Combine(root, $".cpu-watcher-{Environment.ProcessId}.probe"), 1, FileOptions.DeleteOnClose).Dispose();
    }

    /// <summary>Writes the page and the trace, and returns the page's path.</summary>
    /// <exception cref="IOException">The profile alone is over the quota.</exception>
    public string Save(SamplingProfile profile, DateTimeOffset start, CancellationToken cancellationToken)
    {
        string stem = Path.Combine(root, string.Create(CultureInfo.InvariantCulture, $"cpu-{start.UtcDateTime:yyyyMMdd'T'HHmmssfff}Z-{Environment.ProcessId}"));
        (string page, string trace) = ($"{stem}.html", $"{stem}.nettrace");
        try
        {
            profile.SaveHtml(page, $"CPU profile, {start:u}", cancellationToken);
            profile.SaveToDisk(trace);
        }
        finally
        {
            DeletePastQuota(page, trace);
        }

        return File.Exists(page) && File.Exists(trace) ? page : throw new IOException($"The profile does not fit in DiskQuotaBytes ({maxBytes:N0}). Raise that, or lower SampleDuration.");
    }

    private void DeletePastQuota(string page, string trace)
    {
        FileInfo[] newest = [new(page), new(trace)];
        IEnumerable<FileInfo> older = new DirectoryInfo(root).EnumerateFiles("cpu-????????T?????????Z-*")
            .Where(file => file.Extension is ".html" or ".nettrace" && !Array.Exists(newest, it => it.Name == file.Name))
            .OrderByDescending(file => file.Name, StringComparer.Ordinal);
        long kept = 0;
        foreach (FileInfo file in newest.Where(file => file.Exists).Concat(older))
        {
            // A file that could never fit does not push the others out.
            if (file.Length > maxBytes || (kept += file.Length) > maxBytes)
            {
                file.Delete();
            }
        }
    }
}
