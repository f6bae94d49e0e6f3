namespace Memory.Introspect.Diagnostics;

/// <summary>The bytes that a job hands out, for one reader. Disposing it releases the job.</summary>
internal sealed class EventStream(LiveJob job) : Stream
{
    private long _offset;

    public override bool CanRead => !job.IsDisposed;

    public override bool CanSeek => false;

    public override bool CanWrite => false;

    public override long Length => throw new NotSupportedException();

    public override long Position
    {
        get => _offset;
        set => throw new NotSupportedException();
    }

    public override int Read(byte[] buffer, int offset, int count) => Read(buffer.AsSpan(offset, count));

    public override int Read(Span<byte> buffer)
    {
        int count;
        while (!TryRead(buffer, out count))
        {
            job.PauseAsync(blocking: true, default).GetAwaiter().GetResult();
        }

        return count;
    }

    public override Task<int> ReadAsync(byte[] buffer, int offset, int count, CancellationToken cancellationToken) =>
        ReadAsync(buffer.AsMemory(offset, count), cancellationToken).AsTask();

    public override async ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken cancellationToken = default)
    {
        cancellationToken.ThrowIfCancellationRequested();
        int count;
        while (!TryRead(buffer.Span, out count))
        {
            await job.PauseAsync(blocking: false, cancellationToken).ConfigureAwait(false);
        }

        return count;
    }

    public override void Flush()
    {
    }

    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();

    public override void SetLength(long value) => throw new NotSupportedException();

    public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();

    protected override void Dispose(bool disposing)
    {
        if (disposing)
        {
            job.Dispose();
        }

        base.Dispose(disposing);
    }

    private bool TryRead(Span<byte> buffer, out int count)
    {
        count = job.Read(_offset, buffer);
        if (count == 0 && !buffer.IsEmpty)
        {
            if (!job.HasSucceeded())
            {
                return false;
            }

            // Its last bytes may have come between the two calls.
            count = job.Read(_offset, buffer);
        }

        _offset += count;
        return true;
    }
}
