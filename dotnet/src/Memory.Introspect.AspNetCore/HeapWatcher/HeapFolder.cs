using System.Globalization;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>The watcher's files, in a folder that other programs and other replicas may share.</summary>
internal sealed class HeapFolder(string directory, long quotaBytes, WatcherMonitor monitor, ILogger logger) : IDisposable
{
    private const string TimeFormat = "yyyyMMdd'T'HHmmssfff'Z'";
    private const int MostReplicas = 64;

    private FileStream? _lock;
    private string _name = "";
    private bool _toldOfProblem;

    /// <summary>The state file, or null while the folder cannot be used.</summary>
    public string? StatePath => Claim() ? Path.Combine(directory, $"{_name}.json") : null;

    /// <summary>Captures are written here first, so that what a killed process leaves half done is known to be ours.</summary>
    private string Staging => Path.Combine(directory, $".{_name}.partial");

    public Capture BeginCapture() => new(this, DateTime.UtcNow.ToString(TimeFormat, CultureInfo.InvariantCulture));

    public void EndCapture(Capture capture)
    {
        if (_lock is not null && Try(ClearStaging) && Try(() => KeepQuota(capture)) && capture.IsWhole)
        {
            _toldOfProblem = false;
        }
    }

    /// <summary>A disk that fails is logged once, and again only after a capture was saved whole.</summary>
    public bool Try(Action write)
    {
        try
        {
            write();
            return true;
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or ArgumentException or MemoryIntrospectionException { Kind: not MemoryIntrospectionErrorKind.Cancelled })
        {
            monitor.Failed(error.Message);
            if (!_toldOfProblem)
            {
                logger.CannotWrite(directory, error.Message);
            }

            _toldOfProblem = true;
            return false;
        }
    }

    public void Dispose() => _lock?.Dispose();

    private static void CreatePrivate(string path) => _ = OperatingSystem.IsWindows()
        ? Directory.CreateDirectory(path)
        : Directory.CreateDirectory(path, UnixFileMode.UserRead | UnixFileMode.UserWrite | UnixFileMode.UserExecute);

    /// <summary>Takes the first name that no running process holds. A restart so finds the state of the run before it.</summary>
    private bool Claim() => _lock is not null || Try(() =>
    {
        directory = Path.GetFullPath(directory);
        CreatePrivate(directory);
        for (int replica = 1; _lock is null; replica++)
        {
            _name = replica == 1 ? "heap-watcher" : $"heap-watcher{replica}";
            string path = Path.Combine(directory, $".{_name}.lock");
            try
            {
                _lock = new FileStream(path, FileMode.OpenOrCreate, FileAccess.Write, FileShare.None);
            }
            catch (IOException) when (replica < MostReplicas && File.Exists(path))
            {
                // Another process holds it.
            }
        }

        ClearStaging();
    });

    private void ClearStaging()
    {
        if (Directory.Exists(Staging))
        {
            Directory.Delete(Staging, recursive: true);
        }
    }

    private void KeepQuota(Capture latest)
    {
        if (DiskQuota.Keep(new DirectoryInfo(directory).EnumerateFiles($"{_name}-*").Where(IsOwn), latest.Stem, quotaBytes) is { } bytes)
        {
            logger.OverQuota(HeapLog.Size(bytes), HeapLog.Size(quotaBytes));
        }
    }

    private bool IsOwn(FileInfo file) => file.Extension is ".gcdump" or ".survey" or ".html" or ".nettrace" && DateTime.TryParseExact(
        Path.GetFileNameWithoutExtension(file.Name)[(_name.Length + 1)..], TimeFormat, CultureInfo.InvariantCulture, DateTimeStyles.None, out _);

    /// <summary>The files of one capture, which share a name.</summary>
    internal sealed class Capture(HeapFolder folder, string time)
    {
        private readonly List<string> _saved = [];
        private bool _hasFailed;

        public IReadOnlyList<string> Saved => _saved;

        public bool IsWhole => _saved.Count > 0 && !_hasFailed;

        public string Stem => $"{folder._name}-{time}";

        public bool TrySave(string extension, Action<string> save)
        {
            _hasFailed |= !folder.Claim() || !folder.Try(() =>
            {
                CreatePrivate(folder.Staging);
                string staged = Path.Combine(folder.Staging, Stem + extension);
                save(staged);
                if (File.Exists(staged))
                {
                    string path = Path.Combine(Path.GetDirectoryName(folder.Staging)!, Stem + extension);
                    File.Move(staged, path);
                    _saved.Add(path);
                }
            });
            return !_hasFailed;
        }
    }
}
