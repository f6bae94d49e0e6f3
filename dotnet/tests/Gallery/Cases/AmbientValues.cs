namespace Gallery;

/// <summary>An <c>AsyncLocal</c> for each operation: the flow keeps every one that has a value.</summary>
internal sealed class AmbientValues : Case
{
    protected override void Operate(int number)
    {
        var current = new AsyncLocal<Tenant?> { Value = new Tenant() };
        if (IsFixed)
        {
            current.Value = null;
        }
    }
}

internal sealed class Tenant : Payload;
