using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>The checks of one process. <see cref="CaptureResult.Success"/> says that they ran, and <see cref="CanCapture"/> what they found.</summary>
public sealed class ProcessCheckResult : CaptureResult
{
    private readonly string _text;

    internal ProcessCheckResult(JobOutcome outcome)
        : base(outcome)
    {
        if (!Success)
        {
            _text = Exception.Message;
            return;
        }

        CanCapture = outcome.Result.Field("canCapture").AsBoolean();
        Checks = outcome.Result.Field("checks").ToList(static check => new ProcessCheck(check));
        _text = outcome.ReadText();
    }

    /// <summary>Whether the checks ran and none has failed.</summary>
    public bool CanCapture { get; }

    /// <summary>Every check. Empty without <see cref="CaptureResult.Success"/>.</summary>
    public IReadOnlyList<ProcessCheck> Checks { get; } = [];

    /// <summary>A line for each check with its remedy, or why the checks did not run.</summary>
    public override string ToString() => _text;
}
