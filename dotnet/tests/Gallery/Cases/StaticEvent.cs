namespace Gallery;

internal sealed class StaticEvent : Case
{
    private static event EventHandler? Changed;

    protected override void Operate(int number)
    {
        var session = new CartSession();
        Changed += session.OnChanged;
        Changed?.Invoke(this, EventArgs.Empty);
        if (IsFixed)
        {
            Changed -= session.OnChanged;
        }
    }
}

internal sealed class CartSession : Payload
{
    public void OnChanged(object? sender, EventArgs change) => Touch();
}
