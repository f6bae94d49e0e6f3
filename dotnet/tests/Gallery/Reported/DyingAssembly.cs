using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Gallery;

/// <summary>No leak: collectible assemblies are emitted and dropped. Only the fixed twin collects them, and only it survives a heap walk.</summary>
internal sealed class DyingAssembly : Case
{
    public override int OperationsInALoad => 30;

    public override void Load(int first, int count)
    {
        base.Load(first, count);
        if (IsFixed)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    protected override void Operate(int number)
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Rule"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Rule").DefineType("Rule");
        type.DefineField("State", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        type.CreateType().GetField("State")!.SetValue(null, new object());
    }
}
