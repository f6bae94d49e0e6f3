using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text.Json;

namespace Gallery;

/// <summary>The host's JSON options cache a plug-in's type, so its collectible context never finishes unloading (dotnet/runtime 76809).</summary>
internal sealed class StuckPlugin : Case
{
    private static readonly JsonSerializerOptions HostJson = new();

    public override int OperationsInALoad => 15;

    public override void Load(int first, int count)
    {
        base.Load(first, count);
        // Unloading takes a few collections.
        for (int i = 0; i < 3; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    // This assembly, loaded once more, stands in for a plug-in.
    [MethodImpl(MethodImplOptions.NoInlining)]
    protected override void Operate(int number)
    {
        var context = new PluginContext();
        using FileStream image = File.OpenRead(typeof(StuckPlugin).Assembly.Location);
        object reply = context.LoadFromStream(image).CreateInstance(typeof(PluginReply).FullName!)!;
        _ = IsFixed ? JsonSerializer.Serialize(reply.ToString(), HostJson) : JsonSerializer.Serialize(reply, reply.GetType(), HostJson);
        context.Unload();
    }
}

internal sealed class PluginContext() : AssemblyLoadContext(isCollectible: true);

public sealed class PluginReply
{
    private static readonly byte[] Table = new byte[20_000];

    public int Size { get; } = Table.Length;
}
