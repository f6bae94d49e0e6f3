using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>More base classes, frames, roots and characters than a dump's commands show.</summary>
[Scenario("extremes")]
internal static class ExtremesScenario
{
    public static void Run(Arguments arguments)
    {
        ModuleBuilder module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Heirs"), AssemblyBuilderAccess.Run).DefineDynamicModule("Heirs");
        (Type heir, Type nested) = (typeof(object), typeof(int));
        for (int i = 0; i < 300; i++)
        {
            TypeBuilder builder = module.DefineType($"Heir{i}", TypeAttributes.Public, heir);
            builder.DefineField($"Field{i}", typeof(int), FieldAttributes.Public);
            heir = builder.CreateType()!;
            nested = i < 6 ? typeof(KeyValuePair<,>).MakeGenericType(nested, nested) : nested;
        }

        object held = RuntimeHelpers.GetUninitializedObject(heir);
        for (int i = 0; i < 150; i++)
        {
            _ = GCHandle.Alloc(new[] { held });
        }

        _ = GCHandle.Alloc(new[] { new string('x', 2_000_000), Activator.CreateInstance(nested) });
        var tokens = new LongTokens();
        _ = GCHandle.Alloc(new object[] { tokens, tokens.Load() });
        using var deep = new ManualResetEventSlim();
        new Thread(() => Descend(11_000, deep), maxStackSize: 16 << 20) { IsBackground = true }.Start();
        deep.Wait();
        new Commands().Serve();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static int Descend(int depth, ManualResetEventSlim arrived)
    {
        if (depth > 0)
        {
            return Descend(depth - 1, arrived) + 1;
        }

        arrived.Set();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    private sealed class LongTokens
    {
        private const string Ten = "xxxxxxxxxx";
        private const string Hundred = Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten + Ten;
        private const string Long = Hundred + Hundred + Hundred + Hundred + Hundred + Hundred;

        public object[] Load() => [this, Long + Long, typeof(int[][]), typeof(long[][][][][][][][][])];
    }
}
