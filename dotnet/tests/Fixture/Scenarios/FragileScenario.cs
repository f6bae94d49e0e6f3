using System.Globalization;
using System.Net.Sockets;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using Memory.Introspect;

namespace Fixture;

/// <summary>The states in which a capture can crash, hang or kill a process.</summary>
[Scenario("fragile")]
internal static class FragileScenario
{
    private static readonly List<object> Kept = [];

    public static void Run(Arguments arguments)
    {
        object[] references = new object[arguments.Number("--references", 0)];
        Array.Fill(references, references);
        byte[] bytes = new byte[arguments.Number("--bytes", 0)];
        Array.Fill(bytes, (byte)1);
        Kept.AddRange([references, bytes]);
        if (arguments.Has("--drop-every"))
        {
            Background.Repeat("drop", () =>
            {
                _ = Emit();
                Thread.Sleep(arguments.Number("--drop-every", 0));
            });
        }

        new Commands()
            .On("drop", count => OnAnotherThread(count, () => Emit()))
            .On("keep", count => OnAnotherThread(count, () => Kept.Add(Emit())))
            .On("block", _ => Block())
            .On("walk", count => string.Join(' ', Enumerable.Range(0, Number(count)).Select(_ => Walk()).Distinct()))
            .On("socket", _ => OpenASocket())
            .Serve();
    }

    private static int Number(string text) => int.Parse(text, CultureInfo.InvariantCulture);

    /// <summary>How many objects of <see cref="PluginState"/> there are, and any warnings or failure.</summary>
    private static string Walk()
    {
        using MemoryGraphResult result = MemoryIntrospector.Create().CollectMemoryGraphAsync(Environment.ProcessId).Result;
        return !result.Success ? $"{result.Exception.Kind}: {result.Exception.Message}"
            : string.Concat(result.Warnings.Select(warning => $"{warning.Kind}:")) + result.Graph.Types.Where(type => type.Name == "Fixture.PluginState").Sum(type => type.Count);
    }

    /// <summary>A collectible assembly with an object in a static.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Type Emit()
    {
        TypeBuilder builder = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect).DefineDynamicModule("Plugin").DefineType("Plugin");
        builder.DefineField("State", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        Type type = builder.CreateType()!;
        type.GetField("State")!.SetValue(null, new PluginState());
        return type;
    }

    /// <summary>So that no stack is left with a stale reference.</summary>
    private static string OnAnotherThread(string count, Action step)
    {
        var thread = new Thread(() => Enumerable.Range(0, Number(count)).ToList().ForEach(_ => step()));
        thread.Start();
        thread.Join();
        return "ok";
    }

    private static string Block()
    {
        OnAnotherThread("1", () => _ = new Blocker());
        GC.Collect();
        return "ok";
    }

    /// <summary>The first one starts an event source, and so hangs in a runtime whose sessions do.</summary>
    private static string OpenASocket()
    {
        using var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified);
        return "ok";
    }

    private sealed class Blocker
    {
        ~Blocker() => Thread.Sleep(Timeout.Infinite);
    }
}

internal sealed class PluginState;
