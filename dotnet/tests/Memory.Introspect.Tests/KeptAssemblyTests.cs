using System.Reflection;
using System.Reflection.Emit;
using Memory.Introspect.Interop;

namespace Memory.Introspect.Tests;

internal static class KeptAssemblyTests
{
    [Test(AllRuntimes = true)]
    public static void An_assembly_whose_event_has_come_but_that_is_not_yet_listed_is_kept()
    {
        Self.Capture().Dispose();

        // The app's own handler holds it in that state.
        using var isHalfMade = new ManualResetEventSlim();
        AppDomain.CurrentDomain.AssemblyLoad += (_, loaded) =>
        {
            if (loaded.LoadedAssembly.IsCollectible)
            {
                isHalfMade.Set();
                Thread.Sleep(300);
            }
        };
        Task<AssemblyBuilder> plugin = Task.Run(() => AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect));
        isHalfMade.Wait();
        using var kept = new KeptAssemblies();
        _ = kept.KeepAll(CancellationToken.None);
        Assert.Equal(plugin.Result.FullName, kept.First?.Assembly.FullName);
    }
}
