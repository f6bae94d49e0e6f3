using System.Runtime.InteropServices;
using System.Text;

namespace Memory.Introspect.Interop;

/// <summary>Random access to a native column through a fixed set of reused pages: at most 256 KB, however long the column is.</summary>
internal sealed class Column<T>
    where T : unmanaged
{
    private const int PageLength = 512;
    private const int SlotCount = 64;

    private readonly JobHandle _job;
    private readonly byte[] _name;
    private readonly Slot[] _slots = new Slot[SlotCount];

    internal Column(JobHandle job, string name)
    {
        _job = job;
        _name = Encoding.UTF8.GetBytes(name + '\0');
    }

    internal unsafe T this[long index]
    {
        get
        {
            _job.ThrowIfDisposed();
            long page = index / PageLength;
            lock (_slots)
            {
                ref Slot slot = ref _slots[page % SlotCount];
                if (slot.Length == 0 || slot.Page != page)
                {
                    slot.Length = 0;
                    slot.Page = page;
                    slot.Items ??= new T[PageLength];
                    slot.Length = _job.Read(_name, page * PageLength * sizeof(T), MemoryMarshal.AsBytes(slot.Items.AsSpan())) / sizeof(T);
                }

                return slot.Items.AsSpan(0, slot.Length)[(int)(index % PageLength)];
            }
        }
    }

    private struct Slot
    {
        internal T[]? Items;
        internal long Page;
        internal int Length;
    }
}
