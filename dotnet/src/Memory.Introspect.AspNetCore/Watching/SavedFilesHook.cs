using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>Calls a watcher's <c>OnFilesSaved</c>, which may block or throw.</summary>
internal static class SavedFilesHook
{
    private static TimeSpan Limit => TimeSpan.FromMinutes(5);

    public static void Run(Func<IReadOnlyList<string>, CancellationToken, Task> hook, IReadOnlyList<string> paths, ILogger logger, CancellationToken stopping)
    {
        using var limit = CancellationTokenSource.CreateLinkedTokenSource(stopping);
        CancellationToken token = limit.Token;
        (Task? shipping, Exception? thrown) = (null, null);

        // On another thread, so that a hook that blocks cannot hold the watcher for good. A task that fails takes memory to say so.
        Task calling = Task.Factory.StartNew(
            () =>
            {
                try
                {
                    shipping = hook([.. paths], token);
                }
                catch (Exception error)
                {
                    thrown = error;
                }
            },
            CancellationToken.None,
            TaskCreationOptions.LongRunning,
            TaskScheduler.Default);
        try
        {
            long start = Environment.TickCount64;
            int Left() => (int)Math.Max(0, Limit.TotalMilliseconds - (Environment.TickCount64 - start));
            if (!calling.Wait(Left(), stopping) || shipping?.Wait(Left(), stopping) == false)
            {
                limit.Cancel();
                logger.HookFailed($"It did not end within {Limit}.", null);
                return;
            }
        }
        catch (AggregateException error)
        {
            thrown = error.GetBaseException();
        }

        if (thrown is not null && !stopping.IsCancellationRequested)
        {
            logger.HookFailed(thrown.Message, thrown);
        }
    }
}
