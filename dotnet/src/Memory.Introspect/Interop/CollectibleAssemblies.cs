using System.Reflection;
using System.Runtime.Loader;

namespace Memory.Introspect.Interop;

/// <summary>
/// Finds every collectible assembly. The runtime lists a dynamic one only some time after its load event, so a
/// new handler and a listing together can miss it. Our handler therefore stays, and remembers each thread's last.
/// </summary>
internal static class CollectibleAssemblies
{
    /// <summary>For one whose event came before we first listened.</summary>
    private const int SettlingMs = 50;

    /// <summary>By thread. It is also the lock.</summary>
    private static readonly WeakReference?[] Announced = new WeakReference?[64];

    private static Action<Assembly>? _followers;
    private static long? _listenedSince;

    /// <summary>Passes on those that there are, some more than once, and then each new one.</summary>
    internal static void Follow(Action<Assembly> follower)
    {
        long settledAt;
        lock (Announced)
        {
            settledAt = (_listenedSince ??= Listen()) + SettlingMs;
            _followers += follower;
            foreach (WeakReference? announced in Announced)
            {
                if (announced?.Target is Assembly assembly)
                {
                    follower(assembly);
                }
            }
        }

        if (PassOnListed(follower))
        {
            // A listing is sized first, so an assembly that loads during it can also crowd out an older one.
            Thread.Sleep((int)Math.Max(0, settledAt - Environment.TickCount64));
            _ = PassOnListed(follower);
        }
    }

    internal static void Unfollow(Action<Assembly> follower)
    {
        lock (Announced)
        {
            _followers -= follower;
        }
    }

    private static long Listen()
    {
        AppDomain.CurrentDomain.AssemblyLoad += OnLoad;

        // The handler must not hold a plug-in that carries this package.
        AssemblyLoadContext.GetLoadContext(typeof(CollectibleAssemblies).Assembly)!.Unloading += static _ => AppDomain.CurrentDomain.AssemblyLoad -= OnLoad;
        return Environment.TickCount64;
    }

    /// <summary>False if there is none.</summary>
    private static bool PassOnListed(Action<Assembly> follower)
    {
        Assembly[] listed = Array.FindAll(AppDomain.CurrentDomain.GetAssemblies(), static assembly => assembly.IsCollectible);
        Array.ForEach(listed, follower);
        return listed.Length > 0;
    }

    private static void OnLoad(object? sender, AssemblyLoadEventArgs loaded)
    {
        if (loaded.LoadedAssembly.IsCollectible)
        {
            lock (Announced)
            {
                (Announced[Environment.CurrentManagedThreadId % Announced.Length] ??= new(null)).Target = loaded.LoadedAssembly;
                _followers?.Invoke(loaded.LoadedAssembly);
            }
        }
    }
}
