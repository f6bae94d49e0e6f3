namespace Memory.Introspect.Tests;

/// <summary>Unlike <see cref="Progress{T}"/>, runs its handler on the reporting thread.</summary>
internal sealed class InlineProgress(Action<CaptureProgress> handler) : IProgress<CaptureProgress>
{
    public void Report(CaptureProgress value) => handler(value);
}
