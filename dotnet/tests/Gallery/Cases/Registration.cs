namespace Gallery;

internal sealed class Registration : Case
{
    private static readonly CancellationTokenSource Shutdown = new();

    protected override void Operate(int number)
    {
        CancellationTokenRegistration registration = Shutdown.Token.Register(new Download().Touch);
        if (IsFixed)
        {
            registration.Dispose();
        }
    }
}

internal sealed class Download : Payload;
