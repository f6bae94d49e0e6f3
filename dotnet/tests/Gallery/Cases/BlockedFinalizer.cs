namespace Gallery;

internal sealed class BlockedFinalizer : Case
{
    protected override void Operate(int number)
    {
        var file = new TempFile();
        if (IsFixed)
        {
            file.Dispose();
        }
    }
}

internal sealed class TempFile : Payload, IDisposable
{
    ~TempFile() => Thread.Sleep(Timeout.Infinite);

    public void Dispose() => GC.SuppressFinalize(this);
}
