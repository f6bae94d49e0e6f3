using System.Diagnostics;
using Memory.Introspect;

namespace Fixture;

/// <summary>A profile of this process that runs from one command to another.</summary>
internal sealed class OwnProfile : IDisposable
{
    private readonly CancellationTokenSource _stop = new();
    private readonly Task<SamplingProfileResult> _result;

    /// <summary>Returns once the start is over.</summary>
    public OwnProfile(string sampler)
    {
        var introspector = MemoryIntrospector.Create(new() { Sampler = Enum.Parse<CpuSampler>(sampler) });
        _result = introspector.CollectSamplingProfileAsync(Environment.ProcessId, TimeSpan.FromHours(1), _stop.Token);
        Thread.Sleep(400);
    }

    public void Dispose()
    {
        _stop.Cancel();
        using SamplingProfileResult result = _result.Result;
        _stop.Dispose();
        Trace.Assert(result.Cancelled, result.Exception?.Message);
    }
}
