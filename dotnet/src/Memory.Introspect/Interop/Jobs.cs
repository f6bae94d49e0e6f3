namespace Memory.Introspect.Interop;

/// <summary>Starts requests, waits for them, and maps how they ended.</summary>
internal static class Jobs
{
    private const uint ProgressIntervalMs = 100;

    /// <summary>Waits for a request on the calling thread. A failure or a cancellation is thrown.</summary>
    internal static T Run<T>(Request request, Func<JobOutcome, T> map, CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        using JobOutcome outcome = Finish(JobHandle.Start(request), null, cancellationToken);
        return outcome.Error switch
        {
            null => map(outcome),
            { Kind: MemoryIntrospectionErrorKind.Cancelled } error => throw new OperationCanceledException(error.Message, error, cancellationToken),
            { } error => throw error,
        };
    }

    /// <summary>
    /// Waits for a request on a thread of its own, since the pool of a sick process may be starved.
    /// <paramref name="map"/> sees every ending, failure and cancellation included.
    /// <paramref name="follow"/> runs first on that thread, to read from the job while it works.
    /// </summary>
    internal static Task<T> RunAsync<T>(Request request, Func<JobOutcome, T> map, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken, Action<JobHandle>? follow = null)
    {
        if (cancellationToken.IsCancellationRequested)
        {
            return Task.FromResult(Fail(map, new(MemoryIntrospectionErrorKind.Cancelled, "Cancelled before it started.")));
        }

        // Continuations run inline on purpose: the thread has nothing left to do, and the caller can save its result without the pool.
        var completion = new TaskCompletionSource<T>();
        JobHandle? job = null;
        try
        {
            JobHandle started = job = JobHandle.Start(request);
            new Thread(() => Complete(completion, started, map, progress, follow, cancellationToken)) { IsBackground = true, Name = "mi-wait" }.Start();
        }
        catch (Exception error) when (error is not ObjectDisposedException)
        {
            job?.Dispose();
            completion.SetResult(Fail(map, error as MemoryIntrospectionException ?? new(
                MemoryIntrospectionErrorKind.Internal, $"Cannot start a thread to wait on: {error.Message} Check the limits on threads and memory.", error)));
        }

        return completion.Task;
    }

    private static void Complete<T>(TaskCompletionSource<T> completion, JobHandle job, Func<JobOutcome, T> map, IProgress<CaptureProgress>? progress, Action<JobHandle>? follow, CancellationToken cancellationToken)
    {
        // An exception that left this thread would end the host.
        try
        {
            T result;
            try
            {
                using JobOutcome outcome = Finish(job, progress, cancellationToken, follow);
                result = map(outcome);
            }
            catch (MemoryIntrospectionException error)
            {
                result = Fail(map, error);
            }

            completion.SetResult(result);
        }
        catch (Exception error)
        {
            completion.TrySetException(error);
        }
    }

    private static T Fail<T>(Func<JobOutcome, T> map, MemoryIntrospectionException error)
    {
        using var outcome = new JobOutcome(error);
        return map(outcome);
    }

    /// <summary>Takes over <paramref name="job"/> and blocks until it ends.</summary>
    private static JobOutcome Finish(JobHandle job, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken, Action<JobHandle>? follow = null)
    {
        try
        {
            using CancellationTokenRegistration registration = cancellationToken.UnsafeRegister(_ => job.Cancel(), null);
            follow?.Invoke(job);
            byte[] buffer = new byte[1024];
            CaptureWarning? warning = progress is null ? null : RelayProgress(job, progress, ref buffer);
            job.Wait(NativeMethods.NoTimeout);
            return new JobOutcome(job, job.Report(ref buffer), warning);
        }
        catch
        {
            job.Dispose();
            throw;
        }
    }

    /// <summary>Polls until the job ends or the handler throws. A callback from a native thread would stall for the whole GC pause.</summary>
    private static CaptureWarning? RelayProgress(JobHandle job, IProgress<CaptureProgress> progress, ref byte[] buffer)
    {
        (string Phase, long Objects, long Bytes) last = default;
        for (bool ended = false; ; ended = job.Wait(ProgressIntervalMs))
        {
            Json report = job.Report(ref buffer);
            Json state = report.Field("progress");
            var current = (state.Text("phase"), state.Number("objects"), state.Number("bytes"));
            if (current != last)
            {
                last = current;
                try
                {
                    progress.Report(new CaptureProgress(last.Phase, last.Objects, last.Bytes));
                }
                catch (Exception error)
                {
                    return new CaptureWarning("progressHandler", $"The progress handler threw {error.GetType().Name} and was not called again: {error.Message}");
                }
            }

            if (ended)
            {
                return null;
            }
        }
    }
}
