using System.Reflection;
using System.Reflection.Emit;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>More base classes, frames, roots, IL and characters than a dump's commands show.</summary>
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
        for (int i = 0; i < arguments.Number("--assemblies", 1100); i++)
        {
            AssemblyBuilder.DefineDynamicAssembly(new AssemblyName($"Filler{i}"), AssemblyBuilderAccess.Run).DefineDynamicModule("Filler");
        }

        _ = GCHandle.Alloc(RuntimeHelpers.GetUninitializedObject(LoadGiant(arguments.Text("--giant")!)));
        using var deep = new ManualResetEventSlim();
        new Thread(() => Descend(11_000, deep), maxStackSize: 16 << 20) { IsBackground = true }.Start();
        deep.Wait();
        new Commands().Serve();
    }

    /// <summary>A type of 1,100 methods, of which the first has 17 MB of IL and the second 1 MB.</summary>
    private static Type LoadGiant(string path)
    {
        var (metadata, code, image) = (new MetadataBuilder(), new BlobBuilder(), new BlobBuilder());
        var bodies = new MethodBodyStreamEncoder(code);
        StringHandle name = metadata.GetOrAddString("Giant");
        metadata.AddModule(0, name, metadata.GetOrAddGuid(Guid.NewGuid()), default, default);
        metadata.AddAssembly(name, new Version(1, 0), default, default, default, default);
        EntityHandle core = metadata.AddAssemblyReference(metadata.GetOrAddString("System.Runtime"), new Version(6, 0), default, default, default, default);
        EntityHandle parent = metadata.AddTypeReference(core, metadata.GetOrAddString("System"), metadata.GetOrAddString("Object"));
        BlobHandle takesAndGivesNothing = metadata.GetOrAddBlob(new byte[] { 0, 0, 1 });
        for (int i = 0; i < 1100; i++)
        {
            var il = new InstructionEncoder(new BlobBuilder());
            il.CodeBuilder.WriteBytes((byte)ILOpCode.Nop, i switch { 0 => 17 << 20, 1 => 1 << 20, _ => 0 });
            il.OpCode(ILOpCode.Ret);
            metadata.AddMethodDefinition(MethodAttributes.Static, default, metadata.GetOrAddString($"Method{i}_"), takesAndGivesNothing, bodies.AddMethodBody(il), MetadataTokens.ParameterHandle(1));
        }

        var (fields, methods) = (MetadataTokens.FieldDefinitionHandle(1), MetadataTokens.MethodDefinitionHandle(1));
        metadata.AddTypeDefinition(default, default, metadata.GetOrAddString("<Module>"), default, fields, methods);
        metadata.AddTypeDefinition(TypeAttributes.Public, default, name, parent, fields, methods);
        new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new MetadataRootBuilder(metadata), code).Serialize(image);
        File.WriteAllBytes(path, image.ToArray());
        return Assembly.LoadFile(path).GetType("Giant", throwOnError: true)!;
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
