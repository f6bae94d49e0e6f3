using System.Globalization;

namespace Memory.Introspect.AspNetCore;

/// <summary>The CPU watcher's files. Others in the same folder are neither counted nor touched.</summary>
internal sealed class CpuProfileFolder(string root, long maxBytes)
{
    private const string WindowExtension = ".pprof";

    public string StatePath => Path.Combine(root, "cpu-watcher.state");

    public void Create() => Directory.CreateDirectory(root);

    /// <summary>Throws what the first capture would.</summary>
    public void Probe()
    {
        Create();
        File.Create(Path.Combine(root, $".cpu-watcher-{Environment.ProcessId}.probe"), 1, FileOptions.DeleteOnClose).Dispose();
    }

    /// <summary>Writes the page of <paramref name="shown"/> and the trace of <paramref name="whole"/>, and returns their paths.</summary>
    /// <exception cref="IOException">The profile alone is over the quota.</exception>
    public string[] Save(SamplingProfile shown, SamplingProfile whole, DateTimeOffset start, CancellationToken cancellationToken) =>
        WithinQuota(start, [".html", ".nettrace"], paths =>
        {
            shown.SaveHtml(paths[0], $"CPU profile, {start:u}", cancellationToken);
            whole.SaveToDisk(paths[1]);
        });

    /// <inheritdoc cref="Save" path="/exception"/>
    public string[] SaveWindow(SamplingProfile profile, DateTimeOffset start) =>
        WithinQuota(start, [WindowExtension], paths => profile.Export(paths[0], ProfileFormat.Pprof));

    private string[] WithinQuota(DateTimeOffset start, string[] extensions, Action<string[]> write)
    {
        string stem = string.Create(CultureInfo.InvariantCulture, $"cpu-{start.UtcDateTime:yyyyMMdd'T'HHmmssfff}Z-{Environment.ProcessId}");
        string[] paths = Array.ConvertAll(extensions, extension => Path.GetFullPath(Path.Combine(root, stem + extension)));
        try
        {
            write(paths);
        }
        finally
        {
            // Windows get what the reports leave, so that they never push one out.
            FileInfo[] own = new DirectoryInfo(root).GetFiles("cpu-????????T?????????Z-*");
            FileInfo[] reports = Array.FindAll(own, file => file.Extension is ".html" or ".nettrace");
            _ = DiskQuota.Keep(reports, stem, maxBytes);
            long left = maxBytes - reports.Where(file => File.Exists(file.FullName)).Sum(file => file.Length);
            _ = DiskQuota.Keep(own.Where(file => file.Extension is WindowExtension), stem, left);
        }

        return paths.All(File.Exists) ? paths : throw new IOException($"The profile does not fit in DiskQuotaBytes ({maxBytes:N0}). Raise that, or sample for less long.");
    }
}
