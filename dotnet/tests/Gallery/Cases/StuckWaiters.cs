namespace Gallery;

/// <summary>A gate that is never released.</summary>
internal sealed class StuckWaiters : Case
{
    private static readonly SemaphoreSlim Gate = new(1);

    protected override void Operate(int number) => _ = FetchPrice(new Quote());

    private static async Task FetchPrice(Quote quote)
    {
        await Gate.WaitAsync();
        quote.Touch();
        if (IsFixed)
        {
            Gate.Release();
        }
    }
}

internal sealed class Quote : Payload;
