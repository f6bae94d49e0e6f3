using System.Runtime.InteropServices;

namespace Gallery;

/// <summary>Small buffers stay pinned among short-lived garbage, so the heap is mostly gaps (microsoft/perfview 2100).</summary>
internal sealed class PinnedGaps : Case
{
    private static readonly object?[] Recent = new object[2000];
    private static int s_next;

    protected override void Operate(int number)
    {
        var pin = GCHandle.Alloc(new byte[256], GCHandleType.Pinned);
        for (int message = 0; message < 200; message++)
        {
            Recent[s_next++ % Recent.Length] = new byte[1000];
        }

        if (IsFixed)
        {
            pin.Free();
        }
    }
}
