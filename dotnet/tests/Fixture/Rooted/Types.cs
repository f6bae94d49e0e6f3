using System.Runtime.InteropServices;

namespace Fixture.Rooted;

// Each type is held in one way only, so a root that is missed shows as a count that is short.
internal sealed class ByStatic;

internal sealed class ByGenericStatic;

internal sealed class ByStructStatic;

internal sealed class ByCollectibleStatic;

internal sealed class ByThreadStatic;

internal sealed class ByGenericThreadStatic;

internal sealed class ByStack;

internal sealed class ByInteriorPointer;

internal sealed class ByCatchBlock;

internal sealed class ByFinallyBlock;

internal sealed class ByFilter;

internal sealed class ByStrongHandle;

// .NET 6 pins only what has a fixed layout.
[StructLayout(LayoutKind.Sequential)]
internal sealed class ByPinnedHandle;

internal sealed class ByWeakTable;

internal sealed class ByComWrapper;

internal sealed class ByFinalizerQueue;

internal sealed class ByLargeArray;

internal sealed class ByPinnedArray;

// These are garbage.
internal sealed class DeadInWeakHandle;

internal sealed class DeadInFreedHandle;

internal sealed class DeadInWeakTable;

internal sealed class DeadInComWrapper;
