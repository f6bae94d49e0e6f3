namespace Memory.Introspect.Testing;

/// <summary>Memory leak assertions for any test framework.</summary>
public static class LeakAssert
{
    /// <summary>Runs <paramref name="body"/>, and requires that the objects which it registers then die. Safe beside parallel tests.</summary>
    /// <param name="body">Creates, registers and uses the objects. What it captures stays alive until the check ends.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">An object is still alive.</exception>
    /// <exception cref="InconclusiveLeakCheckException">An object is still alive, and the heap does not show why.</exception>
    /// <exception cref="InvalidOperationException">The body registered nothing.</exception>
    public static Task CollectedAsync(Action<LeakWatch> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(body);
        return CollectionCheck.RunAsync(watch => Completed(() => body(watch)), body.Target, options?.Directory, cancellationToken);
    }

    /// <inheritdoc cref="CollectedAsync(Action{LeakWatch}, LeakCheckOptions?, CancellationToken)"/>
    public static Task CollectedAsync(Func<LeakWatch, Task> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(body);
        return CollectionCheck.RunAsync(body, body.Target, options?.Directory, cancellationToken);
    }

    /// <summary>Repeats <paramref name="operation"/> in rounds, and requires that nothing grows in all of them. It sees the whole process.</summary>
    /// <param name="operation">One call. Calls never overlap.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">The objects on some root path grew with the calls in every round.</exception>
    /// <exception cref="InconclusiveLeakCheckException">The heap could not be captured whole, with its types' names.</exception>
    /// <exception cref="ArgumentOutOfRangeException">An option is out of range.</exception>
    public static Task NoGrowthAsync(Func<Task> operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(operation);
        return new GrowthCheck(options ?? new()).RunAsync(operation, cancellationToken);
    }

    /// <inheritdoc cref="NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>
    public static Task NoGrowthAsync(Action operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(operation);
        return NoGrowthAsync(() => Completed(operation), options, cancellationToken);
    }

    /// <summary>Requires that the process has at most <paramref name="limit"/> live objects of a type.</summary>
    /// <typeparam name="T">The type itself, without those derived from it.</typeparam>
    /// <param name="limit">The most that passes.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">The budget is exceeded.</exception>
    /// <exception cref="InconclusiveLeakCheckException">The heap could not be captured whole, with its types' names.</exception>
    /// <exception cref="ArgumentException">The limit is negative, or the type is abstract or an interface.</exception>
    public static Task AtMostInstancesAsync<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class =>
        BudgetCheck.RunAsync(typeof(T), limit, "live instances", static (_, type) => type.Count, options?.Directory, cancellationToken);

    /// <summary>Requires that the objects of a type, with all that each alone keeps alive, take at most <paramref name="limit"/> bytes.</summary>
    /// <inheritdoc cref="AtMostInstancesAsync" path="/typeparam|/param|/exception"/>
    public static Task AtMostRetainedBytesAsync<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class =>
        BudgetCheck.RunAsync(typeof(T), limit, "retained bytes", (graph, type) => graph.GetRetainedSizes(cancellationToken).Of(type), options?.Directory, cancellationToken);

    private static Task Completed(Action action)
    {
        action();
        return Task.CompletedTask;
    }
}
