namespace Memory.Introspect.Testing;

/// <summary>The objects that must be dead once the body of a check has ended. Any thread may add to it.</summary>
public sealed class LeakWatch
{
    private readonly List<Watched> _watched = [];
    private bool _isClosed;

    internal LeakWatch()
    {
    }

    /// <summary>Watches an object, without keeping it alive.</summary>
    /// <typeparam name="T">The object's type.</typeparam>
    /// <param name="instance">The object.</param>
    /// <param name="name">What a failure calls it, beside its type.</param>
    /// <returns><paramref name="instance"/>.</returns>
    /// <exception cref="InvalidOperationException">The body has ended.</exception>
    public T Add<T>(T instance, string? name = null)
        where T : class
    {
        ArgumentNullException.ThrowIfNull(instance);
        lock (_watched)
        {
            if (_isClosed)
            {
                throw new InvalidOperationException("The body of the check has ended, so this object would go unchecked. Await the work that adds it.");
            }

            // An object that its finalizer brings back is not dead.
            _watched.Add(new Watched(new WeakReference(instance, trackResurrection: true), instance.GetType(), name));
        }

        return instance;
    }

    internal List<Watched> Close()
    {
        lock (_watched)
        {
            _isClosed = true;
            return [.. _watched];
        }
    }
}

internal sealed record Watched(WeakReference Reference, Type Type, string? Name)
{
    internal bool IsDead => !Reference.IsAlive;
}
