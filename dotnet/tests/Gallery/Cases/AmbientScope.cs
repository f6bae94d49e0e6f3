namespace Gallery;

/// <summary>A long-lived loop opens scopes and never closes them, so each is the parent of the next.</summary>
internal sealed class AmbientScope : Case
{
    private static readonly AsyncLocal<LogScope?> Current = new();

    protected override void Operate(int number)
    {
        var scope = new LogScope(Current.Value);
        Current.Value = scope;
        if (IsFixed)
        {
            Current.Value = scope.Parent;
        }
    }
}

internal sealed class LogScope(LogScope? parent) : Payload
{
    public LogScope? Parent => parent;
}
