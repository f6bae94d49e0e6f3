namespace Gallery;

internal sealed class RunningTimer : Case
{
    protected override void Operate(int number)
    {
        var poller = new Poller();
        if (IsFixed)
        {
            poller.Dispose();
        }
    }
}

internal sealed class Poller : Payload, IDisposable
{
    private readonly Timer _timer;

    public Poller() => _timer = new Timer(_ => Touch(), null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));

    public void Dispose() => _timer.Dispose();
}
