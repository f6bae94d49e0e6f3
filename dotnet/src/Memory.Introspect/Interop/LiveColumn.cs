namespace Memory.Introspect.Interop;

/// <summary>Reads the JSON lines that a job hands out while it runs.</summary>
internal static class LiveColumn
{
    private const uint PollIntervalMs = 100;

    /// <summary>Blocks until the job has ended and <paramref name="onLine"/> has seen every line.</summary>
    internal static void Follow(JobHandle job, Action<Json> onLine)
    {
        byte[] buffer = new byte[16 << 10];
        long offset = 0;
        for (bool ended = false; !ended;)
        {
            ended = job.Wait(PollIntervalMs);
            while (job.Read("live\0"u8, offset, buffer) is var count and > 0)
            {
                // A line that did not fit is read again from its start.
                int start = 0;
                for (int end; (end = Array.IndexOf(buffer, (byte)'\n', start, count - start)) >= 0; start = end + 1)
                {
                    onLine(new Json(buffer, start));
                }

                offset += start;
                if (start == 0)
                {
                    buffer = new byte[buffer.Length * 2];
                }
            }
        }
    }
}
