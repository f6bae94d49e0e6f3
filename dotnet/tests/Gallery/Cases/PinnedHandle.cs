using System.Runtime.InteropServices;

namespace Gallery;

internal sealed class PinnedHandle : Case
{
    protected override void Operate(int number)
    {
        var handle = GCHandle.Alloc(new byte[Payload.Bytes], GCHandleType.Pinned);
        if (IsFixed)
        {
            handle.Free();
        }
    }
}
