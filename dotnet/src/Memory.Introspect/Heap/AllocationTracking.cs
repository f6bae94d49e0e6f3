using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>While this is kept, captures of the process give their suspects <see cref="LeakSuspect.AllocationSites"/>.</summary>
public sealed class AllocationTracking : CaptureResult, IDisposable
{
    private readonly JobHandle? _job;

    internal AllocationTracking(JobOutcome outcome)
        : base(outcome)
    {
        IsSupported = Success && outcome.Result.Field("isTracking").AsBoolean();
        _job = IsSupported ? outcome.TakeJob() : null;
    }

    /// <summary>False after a failure, and where the process cannot be tracked: a warning then says why. Captures work as ever, without sites.</summary>
    public bool IsSupported { get; }

    /// <summary>Ends the tracking, unless someone else has asked for it too. The GC does so later, if this is dropped.</summary>
    public void Dispose() => _job?.Dispose();
}
