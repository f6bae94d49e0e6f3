namespace Gallery;

/// <summary>Work races an endless delay on the app's token, and the losing delay stays registered there (dotnet/corefx 31056).</summary>
internal sealed class EndlessDelay : Case
{
    private static readonly CancellationTokenSource Stopping = new();

    protected override void Operate(int number)
    {
        var work = new TaskCompletionSource();
        Task first = IsFixed ? work.Task.WaitAsync(Stopping.Token) : Task.WhenAny(work.Task, Task.Delay(Timeout.Infinite, Stopping.Token));
        work.SetResult();
        first.Wait();
    }
}
