using System.Collections;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture.Rooted;

/// <summary>Makes every kind of root. Handles hold as many objects as is asked for, and each other root a hundred.</summary>
internal static class Roots
{
    private const int Few = 100;

    private static readonly SemaphoreSlim Parked = new(0);
    private static readonly ConditionalWeakTable<object, object> Table = [];
    private static readonly Wrappers Com = new();
    private static readonly List<object> Kept = [];
    private static object? _plain;
    private static (long, object?) _pair;
    [ThreadStatic]
    private static object? _ofThread;

    /// <summary>A process with both a plug-in and a blocked finalizer cannot be walked, so it gets one of them.</summary>
    public static void MakeAll(int handles, bool hasPlugin)
    {
        // Several threads, since server GC chooses a table by the thread.
        for (int part = 0; part < 4; part++)
        {
            OnAThreadThatEnds(() => MakeHandles(handles / 4));
        }

        OnAThreadThatEnds(MakeStatics);
        Park(HoldInThreadStatics);
        Park(HoldOnStack);
        Park(() => HoldByInteriorPointer(ref Interior()));
        Park(HoldInCatchBlock);
        Park(HoldInFinallyBlock);
        if (hasPlugin)
        {
            OnAThreadThatEnds(MakePlugin);
            return;
        }

        OnAThreadThatEnds(() => _ = new Blocker());
        GC.Collect();
        Parked.Wait();
        OnAThreadThatEnds(() => _ = new Finalizable(Make<ByFinalizerQueue>()));
        GC.Collect();
    }

    /// <summary>With no collection after it, so that only the roots can tell these from live objects.</summary>
    public static void MakeGarbage(int count) => OnAThreadThatEnds(() =>
    {
        for (int i = 0; i < count; i++)
        {
            _ = GCHandle.Alloc(new DeadInWeakHandle(), i % 2 == 0 ? GCHandleType.Weak : GCHandleType.WeakTrackResurrection);
            Table.Add(new object(), new DeadInWeakTable());
            _ = Marshal.Release(Com.GetOrCreateComInterfaceForObject(new DeadInComWrapper(), CreateComInterfaceFlags.None));
            GCHandle.Alloc(new DeadInFreedHandle()).Free();
        }
    });

    public static void ParkInAFilter() => Park(() => Throw(filter: Wait));

    /// <summary>An exception that nothing catches, thrown while the stack holds objects.</summary>
    public static void Crash() => Throw(filter: () => false);

    /// <summary>Makes an object of each of so many types.</summary>
    public static void MakeTypes(int count)
    {
        // Defining a type takes longer the more its module has.
        for (int first = 0; first < count; first += 500)
        {
            ModuleBuilder module = NewModule($"Emitted{first}", AssemblyBuilderAccess.Run);
            for (int index = first; index < Math.Min(first + 500, count); index++)
            {
                TypeBuilder builder = module.DefineType($"Emitted.Type{index}", TypeAttributes.Public);
                builder.DefineField("Next", typeof(object), FieldAttributes.Public);
                Type type = builder.CreateType()!;
                object made = RuntimeHelpers.GetUninitializedObject(type);
                type.GetField("Next")!.SetValue(made, Kept);
                Kept.Add(made);
            }
        }
    }

    private static void MakeHandles(int count)
    {
        for (int i = 0; i < count; i++)
        {
            _ = GCHandle.Alloc(new ByStrongHandle());
            _ = GCHandle.Alloc(new ByPinnedHandle(), GCHandleType.Pinned);
            Kept.Add(new object());
            Table.Add(Kept[^1], new ByWeakTable());
            _ = Com.GetOrCreateComInterfaceForObject(new ByComWrapper(), CreateComInterfaceFlags.None);
        }
    }

    private static void MakeStatics()
    {
        (_plain, _pair) = (Make<ByStatic>(), (1, Make<ByStructStatic>()));
        Generic<Uri>.Shared = Make<ByGenericStatic>();
        object[] large = new object[20_000];
        Make<ByLargeArray>().CopyTo(large, large.Length - Few);
        // Before .NET 8 the pinned heap takes no references from a program.
        object[] pinned = Environment.Version.Major < 8 ? new object[Few] : GC.AllocateArray<object>(Few, pinned: true);
        Make<ByPinnedArray>().CopyTo(pinned, 0);
        Kept.AddRange([large, pinned]);
        GC.KeepAlive((_plain, _pair));
    }

    private static void MakePlugin()
    {
        TypeBuilder builder = NewModule("Plugin", AssemblyBuilderAccess.RunAndCollect).DefineType("Plugin.Item", TypeAttributes.Public);
        builder.DefineField("Shared", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        Type type = builder.CreateType()!;
        type.GetField("Shared")!.SetValue(null, Make<ByCollectibleStatic>());
        Kept.Add(Activator.CreateInstance(type)!);
    }

    private static ModuleBuilder NewModule(string name, AssemblyBuilderAccess access) =>
        AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), access).DefineDynamicModule(name);

    private static void HoldInThreadStatics()
    {
        SetThreadStatics();
        Wait();
        GC.KeepAlive(_ofThread);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void SetThreadStatics() => (_ofThread, Generic<Uri>.OfThread) = (Make<ByThreadStatic>(), Make<ByGenericThreadStatic>());

    // Optimized code keeps it in a register, which is the kind of root that is easiest to lose.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void HoldOnStack()
    {
        object[] held = Make<ByStack>();
        Wait();
        GC.KeepAlive(held);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static ref object Interior() => ref Make<ByInteriorPointer>()[Few / 2];

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void HoldByInteriorPointer(ref object element)
    {
        Wait();
        GC.KeepAlive(element);
    }

    private static void HoldInCatchBlock()
    {
        try
        {
            throw new InvalidOperationException { Data = { [0] = Make<ByCatchBlock>() } };
        }
        catch (InvalidOperationException)
        {
            Wait();
            throw;
        }
    }

    private static void HoldInFinallyBlock()
    {
        object[] held = Make<ByFinallyBlock>();
        try
        {
            try
            {
                throw new InvalidOperationException();
            }
            finally
            {
                Wait();
            }
        }
        catch (InvalidOperationException)
        {
            GC.KeepAlive(held);
        }
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void Throw(Func<bool> filter)
    {
        object[] held = Make<ByFilter>();
        try
        {
            throw new InvalidOperationException("Nothing catches this.");
        }
        catch (InvalidOperationException) when (filter())
        {
            GC.KeepAlive(held);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static object[] Make<T>()
        where T : new() => [.. Enumerable.Range(0, Few).Select(_ => (object)new T())];

    private static void Park(Action work)
    {
        Background.Start("parked", work);
        Parked.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static bool Wait()
    {
        Parked.Release();
        Thread.Sleep(Timeout.Infinite);
        return true;
    }

    /// <summary>So that no stack is left with a stale reference.</summary>
    private static void OnAThreadThatEnds(Action work)
    {
        var thread = new Thread(() => work());
        thread.Start();
        thread.Join();
    }

    private static class Generic<T>
    {
        public static object? Shared;
        [ThreadStatic]
        public static object? OfThread;
    }

    private sealed class Blocker
    {
        ~Blocker() => Wait();
    }

    private sealed class Finalizable(object held)
    {
        ~Finalizable() => GC.KeepAlive(held);
    }

    private sealed class Wrappers : ComWrappers
    {
        protected override unsafe ComInterfaceEntry* ComputeVtables(object obj, CreateComInterfaceFlags flags, out int count)
        {
            count = 0;
            return null;
        }

        protected override object CreateObject(nint externalComObject, CreateObjectFlags flags) => throw new NotSupportedException();

        protected override void ReleaseObjects(IEnumerable objects) => throw new NotSupportedException();
    }
}
