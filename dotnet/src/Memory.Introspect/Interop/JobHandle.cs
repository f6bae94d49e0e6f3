using System.Runtime.InteropServices;
using static Memory.Introspect.Interop.NativeMethods;

namespace Memory.Introspect.Interop;

/// <summary>A native job and, once it has finished, its result.</summary>
/// <remarks>
/// The id is 64 bits wide on every platform, so it has its own field. Ids are never reused, so a call that
/// races with disposal gets an error code and needs no reference count: it only keeps the finalizer away.
/// </remarks>
internal sealed unsafe class JobHandle : SafeHandle
{
    private readonly object _pressureGate = new();
    private ulong _id;

    public JobHandle()
        : base(IntPtr.Zero, ownsHandle: true)
    {
    }

    public override bool IsInvalid => _id == 0;

    internal long MemoryPressure { get; private set; }

    internal static JobHandle Start(Request request)
    {
        ulong[] inputs = Array.ConvertAll(request.Inputs, input => input._id);
        var job = new JobHandle();
        fixed (byte* json = request.Json)
        fixed (ulong* inputIds = inputs, id = &job._id)
        {
            Status status = mi_start(json, inputIds, (nuint)inputs.Length, id);
            GC.KeepAlive(request);
            job.Check(status);
        }

        return job;
    }

    /// <summary>Blocks in native code, where a GC does not wait for this thread. True once the job has ended.</summary>
    internal bool Wait(uint timeoutMs)
    {
        Status status = mi_wait(_id, timeoutMs);
        Check(status is Status.Pending or Status.Failed ? Status.Ok : status);
        return status != Status.Pending;
    }

    /// <summary>Never throws, since it runs inside the caller's <see cref="CancellationTokenSource.Cancel()"/>.</summary>
    internal void Cancel()
    {
        _ = mi_cancel(_id);
        GC.KeepAlive(this);
    }

    /// <summary>The job's report. It borrows <paramref name="buffer"/>, which is replaced when too small.</summary>
    internal Json Report(ref byte[] buffer)
    {
        while (true)
        {
            nuint length = 0;
            Status status;
            fixed (byte* bytes = buffer)
            {
                status = mi_report(_id, bytes, (nuint)buffer.Length, &length);
            }

            if (status != Status.BufferTooSmall)
            {
                Check(status);
                return new Json(buffer);
            }

            buffer = new byte[checked((int)length + 1)];
        }
    }

    /// <summary>Copies from the column whose NUL-terminated name is given, and returns the number of bytes copied.</summary>
    internal int Read(ReadOnlySpan<byte> column, long offset, Span<byte> destination)
    {
        nuint length = 0;
        fixed (byte* name = column, bytes = destination)
        {
            Check(mi_read(_id, name, (ulong)offset, bytes, (nuint)destination.Length, &length));
        }

        return (int)length;
    }

    /// <summary>Tells the GC what this handle holds, so that a result which nobody disposes is still finalized soon.</summary>
    internal void AddMemoryPressure(long bytes)
    {
        // An analysis may end while another thread disposes its graph.
        lock (_pressureGate)
        {
            bytes = Math.Min(bytes, nint.MaxValue - MemoryPressure);
            if (bytes > 0 && !IsClosed)
            {
                GC.AddMemoryPressure(bytes);
                MemoryPressure += bytes;
            }
        }
    }

    internal void ThrowIfDisposed()
    {
        if (IsClosed)
        {
            throw Disposed();
        }
    }

    protected override bool ReleaseHandle()
    {
        lock (_pressureGate)
        {
            if (MemoryPressure > 0)
            {
                GC.RemoveMemoryPressure(MemoryPressure);
            }
        }

        return mi_release(_id) == Status.Ok;
    }

    private static ObjectDisposedException Disposed() => new(null, "This result has been disposed, and its data is gone.");

    private void Check(Status status)
    {
        GC.KeepAlive(this);
        if (status != Status.Ok)
        {
            throw status == Status.InvalidHandle
                ? Disposed()
                : new MemoryIntrospectionException(MemoryIntrospectionErrorKind.Internal, $"The native library answered {status}. This is a bug: please report it.");
        }
    }
}
