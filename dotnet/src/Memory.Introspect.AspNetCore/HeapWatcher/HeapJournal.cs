using System.Text.Json;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>What outlives the process: the times of captures, which the limits count, and its last words in case it is killed.</summary>
internal sealed class HeapJournal : IDisposable
{
    private const long NotableChangeBytes = 1 << 20;

    private readonly HeapFolder _folder;
    private readonly CaptureAllowance _allowance;
    private readonly ILogger _logger;
    private readonly HeapWatcherState _state = new();
    private bool _isLoaded;
    private int _retrySeconds;
    private long _notedBytes = -NotableChangeBytes;

    public HeapJournal(HeapFolder folder, HeapWatcherOptions options, ILogger logger)
    {
        (_folder, _allowance, _logger) = (folder, new(options), logger);
        Save(state => state.Running = true);
    }

    public bool HasReachedDailyLimit => _allowance.IsSpent(DateTimeOffset.UtcNow);

    public string LastSuspect => _state.LastSuspect ?? "none";

    /// <summary>A process at rest writes nothing.</summary>
    public void NoteReading(MemoryUsageResult reading)
    {
        if (Math.Abs(reading.ResidentBytes - _notedBytes) >= NotableChangeBytes)
        {
            _notedBytes = reading.ResidentBytes;
            Save(state => state.LastReading = $"{HeapLog.Figures(reading)}, at {DateTimeOffset.UtcNow:u}");
        }
    }

    /// <summary>Called before the capture, so that one which ends in a kill counts too.</summary>
    public void NoteCapture() => Save(_ => _allowance.Add([DateTimeOffset.UtcNow]), isDurable: true);

    /// <summary>After a capture that ran out of memory the next may come soon, and twice as late after each more.</summary>
    public void NoteOutcome(bool hasRunOut) => _retrySeconds = hasRunOut ? Math.Clamp(2 * _retrySeconds, 2, 3600) : 0;

    public void NoteSuspect(string description) => Save(state => state.LastSuspect = description);

    public string? ReasonToWait() => _allowance.ReasonToWait(DateTimeOffset.UtcNow, _retrySeconds == 0 ? null : TimeSpan.FromSeconds(_retrySeconds));

    public void Dispose() => Save(state => state.Running = false);

    private void Save(Action<HeapWatcherState> change, bool isDurable = false)
    {
        string? path = _folder.StatePath;
        if (path is not null && !_isLoaded)
        {
            _isLoaded = true;
            Load(path);
        }

        change(_state);
        _state.Captures = _allowance.Starts;
        _ = path is not null && _folder.Try(() => _state.Write(path, isDurable));
    }

    /// <summary>Adds to what is in memory, since the folder may have become usable late.</summary>
    private void Load(string path)
    {
        try
        {
            HeapWatcherState stored = HeapWatcherState.Read(path);
            _allowance.Add(stored.Captures);
            _state.LastSuspect ??= stored.LastSuspect;
            if (stored.Running)
            {
                _logger.UncleanEnd(stored.LastReading ?? "none", stored.LastSuspect ?? "none");
            }
        }
        catch (Exception error) when (error is JsonException or FormatException or InvalidOperationException or KeyNotFoundException or IOException or UnauthorizedAccessException)
        {
            _logger.DamagedState(path, error.Message);
        }
    }
}
