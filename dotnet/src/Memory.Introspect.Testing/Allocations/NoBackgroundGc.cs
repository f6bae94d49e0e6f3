using System.Runtime;

namespace Memory.Introspect.Testing;

/// <summary>A background collection adds up to 8 KB to each thread's count of allocated bytes. While one of these is kept, all collections block.</summary>
internal sealed class NoBackgroundGc : IDisposable
{
    private static readonly object Gate = new();
    private static int _holders;
    private static GCLatencyMode? _modeToRestore;

    /// <summary>The count of full collections when none was last known to be running.</summary>
    private static int _idleAt;

    internal NoBackgroundGc()
    {
        lock (Gate)
        {
            _holders++;
            if (GCSettings.LatencyMode is GCLatencyMode.Interactive or GCLatencyMode.SustainedLowLatency)
            {
                (_modeToRestore, GCSettings.LatencyMode) = (GCSettings.LatencyMode, GCLatencyMode.Batch);
                if (GC.CollectionCount(GC.MaxGeneration) != _idleAt)
                {
                    // Nothing else waits for one that has begun.
                    GC.Collect();
                }
            }
        }
    }

    public void Dispose()
    {
        lock (Gate)
        {
            if (--_holders == 0 && _modeToRestore is { } mode)
            {
                _modeToRestore = null;
                if (GCSettings.LatencyMode is GCLatencyMode.Batch)
                {
                    (_idleAt, GCSettings.LatencyMode) = (GC.CollectionCount(GC.MaxGeneration), mode);
                }
            }
        }
    }
}
