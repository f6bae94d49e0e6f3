namespace Memory.Introspect.Interop;

/// <summary>Starts requests, waits for them, and maps how they ended.</summary>
internal static class Jobs
{
    private const uint ProgressIntervalMs = 100;
    private const int MemoryWaitMs = 50;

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
        JobHandle? job = null;
        return OnOwnThread(map, () => job = JobHandle.Start(request), () => job?.Dispose(), () => Finish(job!, progress, cancellationToken, follow), cancellationToken);
    }

    /// <summary>As <see cref="RunAsync"/>, for a walk of this process's heap. <paramref name="request"/> is told whether its assemblies are kept.</summary>
    internal static Task<T> RunOwnWalkAsync<T>(Func<bool, Request> request, Func<JobOutcome, T> map, IProgress<CaptureProgress>? progress, CancellationToken cancellationToken) =>
        OnOwnThread(map, null, null, () =>
        {
            using var kept = new KeptAssemblies();
            bool hasSucceeded = false;
            try
            {
                JobOutcome outcome = Finish(JobHandle.Start(request(kept.KeepAll(cancellationToken))), progress, cancellationToken);
                hasSucceeded = outcome.Error is null;
                return outcome;
            }
            finally
            {
                if (!hasSucceeded)
                {
                    kept.Linger();
                }
            }
        }, cancellationToken);

    /// <summary><paramref name="begin"/> runs on this thread, and <paramref name="undo"/> if the other one cannot start.</summary>
    private static Task<T> OnOwnThread<T>(Func<JobOutcome, T> map, Action? begin, Action? undo, Func<JobOutcome> finish, CancellationToken cancellationToken)
    {
        if (cancellationToken.IsCancellationRequested)
        {
            return Task.FromResult(Fail(map, new(MemoryIntrospectionErrorKind.Cancelled, "Cancelled before it started.")));
        }

        // Continuations run inline on purpose: the thread has nothing left to do, and the caller can save its result without the pool.
        var completion = new TaskCompletionSource<T>();
        try
        {
            begin?.Invoke();
            new Thread(() => Complete(completion, map, finish)) { IsBackground = true, Name = "mi-wait" }.Start();
        }
        catch (Exception error) when (error is not ObjectDisposedException)
        {
            undo?.Invoke();
            completion.SetResult(Fail(map, Typed(error)));
        }

        return completion.Task;
    }

    /// <summary>An exception that left this thread would end the host. Even passing one on takes memory, which may have run out.</summary>
    private static void Complete<T>(TaskCompletionSource<T> completion, Func<JobOutcome, T> map, Func<JobOutcome> finish)
    {
        Exception failure;
        try
        {
            T result;
            using (JobOutcome outcome = finish())
            {
                result = map(outcome);
            }

            completion.SetResult(result);
            return;
        }
        catch (Exception error)
        {
            failure = error;
        }

        while (!completion.Task.IsCompleted)
        {
            try
            {
                Scarcity.RequireMemory();
                _ = failure is MemoryIntrospectionException or OutOfMemoryException or ThreadStartException
                    ? completion.TrySetResult(Fail(map, Typed(failure)))
                    : completion.TrySetException(failure);
            }
            catch (OutOfMemoryException)
            {
                Thread.Sleep(MemoryWaitMs);
            }
            catch (Exception error)
            {
                failure = error;
            }
        }
    }

    /// <summary>The runtime throws the same for a thread that the system refuses as for a full heap.</summary>
    private static MemoryIntrospectionException Typed(Exception error) => error as MemoryIntrospectionException ?? new(
        error is OutOfMemoryException or ThreadStartException ? MemoryIntrospectionErrorKind.OverBudget : MemoryIntrospectionErrorKind.Internal,
        $"This process has no memory or no thread to spare{(error is OutOfMemoryException ? "." : $": {error.Message}")} Check the GC's heap limit, and the limits on threads (pids.max, ulimit -u) and descriptors (ulimit -n).",
        error);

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
