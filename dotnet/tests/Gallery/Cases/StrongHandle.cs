using System.Runtime.InteropServices;

namespace Gallery;

internal sealed class StrongHandle : Case
{
    protected override void Operate(int number)
    {
        var handle = GCHandle.Alloc(new NativeCallback());
        if (IsFixed)
        {
            handle.Free();
        }
    }
}

internal sealed class NativeCallback : Payload;
