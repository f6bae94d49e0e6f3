using System.Globalization;

namespace Memory.Introspect.AspNetCore;

/// <summary>The CPU watcher's files. Others in the same folder are neither counted nor touched.</summary>
internal sealed class CpuProfileFolder(string root, long maxBytes)
{
    public string StatePath => Path.Combine(root, "cpu-watcher.state");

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
            var own = new DirectoryInfo(root).EnumerateFiles("cpu-????????T?????????Z-*").Where(file => file.Extension is ".html" or ".nettrace");
            _ = DiskQuota.Keep(own, Path.GetFileName(stem), maxBytes);
        }

        return File.Exists(page) && File.Exists(trace) ? page : throw new IOException($"The profile does not fit in DiskQuotaBytes ({maxBytes:N0}). Raise that, or lower SampleDuration.");
    }
}
