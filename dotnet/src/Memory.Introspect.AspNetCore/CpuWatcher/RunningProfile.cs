using System.Diagnostics;

namespace Memory.Introspect.AspNetCore;

/// <summary>A timer profile of this process that runs until it is stopped.</summary>
internal sealed class RunningProfile : IDisposable
{
    private readonly CancellationTokenSource _stop = new();
    private readonly long _started = Stopwatch.GetTimestamp();
    private readonly Task<SamplingProfileResult> _result;

    /// <param name="longest">It ends by itself then, in case the watcher is held up.</param>
    public RunningProfile(TimeSpan longest) =>
        _result = MemoryIntrospector.Create(new() { Sampler = CpuSampler.Timer }).CollectSamplingProfileAsync(Environment.ProcessId, longest, _stop.Token);

    public DateTimeOffset Start { get; } = DateTimeOffset.UtcNow;

    public TimeSpan Age => Stopwatch.GetElapsedTime(_started);

    public bool HasEnded => _result.IsCompleted;

    /// <summary>The result is this object's to dispose.</summary>
    public SamplingProfileResult Stop()
    {
        _stop.Cancel();
        return _result.GetAwaiter().GetResult();
    }

    public void Dispose()
    {
        Stop().Dispose();
        _stop.Dispose();
    }
}
