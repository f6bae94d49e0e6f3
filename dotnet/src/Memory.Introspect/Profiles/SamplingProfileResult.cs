using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The result of sampling. Disposing it frees the trace at once; otherwise the GC does so later.</summary>
public sealed class SamplingProfileResult : CaptureResult, IDisposable
{
    internal SamplingProfileResult(JobOutcome outcome, IReadOnlyList<string>? excludedModules)
        : base(outcome) => Profile = outcome.Error is null ? SamplingProfile.Of(outcome, excludedModules) : null;

    // Left without a nullable annotation, as MemoryGraphResult.Graph is.
#nullable disable
    /// <summary>The profile; after a cancellation, the samples so far. Null after a failure, or a cancellation before sampling began.</summary>
    public SamplingProfile Profile { get; }
#nullable restore

    /// <summary>The methods by CPU time, the highest first. Empty when there is no <see cref="Profile"/>, and never null.</summary>
    public IReadOnlyList<SampledMethod> TopMethods => Profile?.TopMethods ?? Array.Empty<SampledMethod>();

    /// <inheritdoc cref="SamplingProfile.EventsLost"/>
    public long EventsLost => Profile?.EventsLost ?? 0;

    /// <inheritdoc cref="SamplingProfile.SaveToDisk"/>
    /// <exception cref="InvalidOperationException">There is no <see cref="Profile"/>.</exception>
    public void SaveToDisk(string path) => RequireProfile().SaveToDisk(path);

    /// <inheritdoc cref="SamplingProfile.Export"/>
    /// <exception cref="InvalidOperationException">There is no <see cref="Profile"/>.</exception>
    public void Export(string path, ProfileFormat format) => RequireProfile().Export(path, format);

    /// <inheritdoc cref="SamplingProfile.Dispose"/>
    public void Dispose() => Profile?.Dispose();

    private SamplingProfile RequireProfile() =>
        Profile ?? throw new InvalidOperationException($"There is no profile to write: check Success first. {Exception?.Message}", Exception);
}
