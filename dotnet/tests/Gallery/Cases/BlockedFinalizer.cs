namespace Gallery;

internal sealed class BlockedFinalizer : Case
{
    // Only a GC queues the files, and a snapshot forces none.
    public override void Load(int first, int count)
    {
        base.Load(first, count);
        GC.Collect();
    }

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
