namespace Gallery;

/// <summary>All that leaks is the framework's: no type of the program's is on the path.</summary>
internal sealed class LinkedToken : WebCase
{
    protected override Delegate Handler => (IHostApplicationLifetime lifetime) =>
    {
        var linked = CancellationTokenSource.CreateLinkedTokenSource(lifetime.ApplicationStopping);
        if (IsFixed)
        {
            linked.Dispose();
        }
    };
}
