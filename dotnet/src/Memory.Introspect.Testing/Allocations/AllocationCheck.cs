using System.Diagnostics;
using Memory.Introspect.Interop;

namespace Memory.Introspect.Testing;

/// <summary>Holds one call's allocations to a limit, and samples more calls to explain a failure.</summary>
internal static class AllocationCheck
{
    /// <summary>For about 80 samples.</summary>
    private const long SampledBytes = 8 << 20;

    private const int SampledMs = 2000;
    private const int MostRows = 5;

    /// <summary>Their pairs are several times what the cache of casts holds.</summary>
    private const int CastTypes = 160;

    private static readonly Lazy<int> Casts = new(FillCastCache);
    private static Task? _setUp;

    internal static Task RunAsync<T>(long bytes, Func<T> body, AllocationCheckOptions? options, Caller caller)
    {
        (int warmUpCalls, bool allowsRerun) = (options?.WarmUpCalls ?? 0, options?.AllowRerun ?? true);
        if (bytes < 0 || warmUpCalls < 0)
        {
            throw new ArgumentOutOfRangeException(bytes < 0 ? nameof(bytes) : nameof(options.WarmUpCalls), Math.Min(bytes, warmUpCalls), "It cannot be negative.");
        }

        return AllocationMeter.IsRunning
            ? throw new InvalidOperationException("An allocation check cannot run inside the body of another, which would miss what this one counts.")
            : CheckAsync();

        // No ConfigureAwait: every call runs in the caller's context, as code with thread affinity needs.
        async Task CheckAsync()
        {
            // The runtime sets up its pool, timers and events on their first use, which would otherwise be the body's.
            await (caller.Blocks ? Task.CompletedTask : _setUp ??= Task.Run(static async () => await Task.Delay(1)));
            _ = Casts.Value;
            using var exact = new NoBackgroundGc();
            for (int call = 0; call < warmUpCalls; call++)
            {
                caller.CancellationToken.ThrowIfCancellationRequested();
                await caller.WaitFor(Body.Awaited(body()));
            }

            caller.CancellationToken.ThrowIfCancellationRequested();
            if (await new AllocationMeter().MeasureAsync(body, caller) is var allocated && allocated > bytes)
            {
                var failure = new Failure(caller);
                failure.Line($"The body allocated {allocated:N0} bytes, over its limit of {bytes:N0}.");
                await (allowsRerun ? ExplainAsync(bytes, body, failure, caller) : Task.CompletedTask);
                throw new MemoryLeakException(failure.Text, null, null);
            }
        }
    }

    /// <summary>The runtime doubles that cache, up to 96 KB, on whichever thread finds it full. That could be the body's.</summary>
    private static int FillCastCache()
    {
        Type[] types = [.. typeof(object).Assembly.ExportedTypes.Where(type => !type.IsGenericType).Take(CastTypes)];
        return types.Sum(type => types.Count(type.IsAssignableFrom));
    }

    /// <summary>The verdict stands, whatever becomes of this.</summary>
    private static async Task ExplainAsync<T>(long limit, Func<T> body, Failure failure, Caller caller)
    {
        using var stop = CancellationTokenSource.CreateLinkedTokenSource(caller.CancellationToken);
        var activity = Guid.NewGuid();
        try
        {
            if (await new AllocationMeter().MeasureAsync(body, caller) is var again && again <= limit)
            {
                failure.Line($"  A second call allocated {again:N0}. If the first only fills statics, caches or pools, set WarmUpCalls.");
                return;
            }

            var begun = new Beginning();
            Task<List<FormattableString>> sampling = SampleAsync(activity, begun, stop.Token);
            _ = await caller.OnNewThread(() => Task.WaitAny(begun.Task, sampling));
            var started = Stopwatch.StartNew();
            for (long sampled = 0; sampled < SampledBytes && started.ElapsedMilliseconds < SampledMs && !sampling.IsCompleted;)
            {
                sampled += await new AllocationMeter(activity).MeasureAsync(body, caller);
            }

            stop.Cancel();
            await caller.WaitFor(sampling);
            sampling.Result.ForEach(failure.Line);
        }
        catch (Exception error)
        {
            stop.Cancel();
            failure.Line($"  Running it again did not show what it allocates. {error.GetType().Name}: {error.Message}");
        }
    }

    private static Task<List<FormattableString>> SampleAsync(Guid activity, Beginning begun, CancellationToken stop)
    {
        NativeMethods.EnsureUsable();
        var request = new Request("collectTrace", writer =>
        {
            writer.WriteNumber("pid", Environment.ProcessId);
            writer.WriteStrings("profiles", ["allocations"]);
            writer.WriteNumber("allocationActivity", BitConverter.ToUInt32(activity.ToByteArray()));
        });
        return Jobs.RunAsync(request, trace => trace.Error is { } error ? [$"  What it allocates could not be sampled. {error.Message}"] : Describe(trace), begun, stop);
    }

    private static List<FormattableString> Describe(JobOutcome trace)
    {
        using JobHandle job = trace.TakeJob();
        Json types = Jobs.Run(new Request("reportAllocations", writer => writer.WriteBoolean("justMyCode", true), job), static report => report.Result);
        IReadOnlyList<SampledLine> lines = Jobs.Run(new Request("reportProfile", ByLine, job), static report => report.Result.Field("lines").ToList(static line => new SampledLine(line)));
        double total = types.Number("bytes");
        IEnumerable<FormattableString> Rows(IEnumerable<(long Bytes, string Text)> rows) =>
            rows.Where(row => row.Bytes > 0).Take(MostRows).Select(row => (FormattableString)$"    {100 * row.Bytes / total,3:0}% {row.Text}");
        IEnumerable<(long, string)> Named(string list) => types.Field(list).ToList(static row => (row.Number("bytes"), row.Text("displayName")));
        return total == 0
            ? [$"  More calls allocated too little to be sampled."]
            : [
                $"  By type, from {types.Number("samples"):N0} samples of more calls:",
                .. Rows(Named("types")),
                $"  At or called from:",
                .. Rows(lines.Count == 0 ? Named("methods") : lines.Select(line => (line.SampleCount, $"{line.File}:{line.Line} in {line.Method}"))),
            ];

        static void ByLine(Request writer)
        {
            writer.WriteBoolean("allocations", true);
            writer.WriteString("by", "line");
        }
    }

    private sealed class Beginning : TaskCompletionSource, IProgress<CaptureProgress>
    {
        public void Report(CaptureProgress value) => _ = value.Phase is "recording" && TrySetResult();
    }
}
