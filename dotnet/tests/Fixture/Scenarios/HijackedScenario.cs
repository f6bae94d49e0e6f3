using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>Threads that a suspension hijacks in a method with no safe point, and that then sleep before they return from it.</summary>
[Scenario("hijacked")]
internal static class HijackedScenario
{
    private const int Threads = 40;

    public static void Run(Arguments arguments)
    {
        var method = new DynamicMethod("Compute", typeof(double), [typeof(double)], typeof(HijackedScenario));
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i < 4000; i++)
        {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Div);
        }

        il.Emit(OpCodes.Call, ((Func<double, double>)Rest).Method);
        il.Emit(OpCodes.Neg);
        il.Emit(OpCodes.Ret);
        Func<double, double> compute = method.CreateDelegate<Func<double, double>>();
        using var started = new CountdownEvent(Threads);
        for (int i = 0; i < Threads; i++)
        {
            Background.Start("hijacked", () => Hold(compute, started));
        }

        started.Wait();
        new Commands().Serve();
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    private static void Hold(Func<double, double> compute, CountdownEvent started)
    {
        var held = new StackHeld();
        started.Signal();
        while (compute(1.0001) < 0)
        {
        }

        GC.KeepAlive(held);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    private static double Rest(double result)
    {
        _ = SleepMicroseconds(4000);
        return result;
    }

    [DllImport("libc", EntryPoint = "usleep")]
    private static extern int SleepMicroseconds(int count);
}
