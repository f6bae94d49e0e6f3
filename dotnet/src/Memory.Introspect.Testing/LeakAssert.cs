using System.Diagnostics.CodeAnalysis;

namespace Memory.Introspect.Testing;

// The generic overloads take whatever a body returns, so that a ValueTask is awaited. One for Func<ValueTask> would make every async lambda ambiguous.

/// <summary>Memory assertions for any test framework. A body may return anything. What can be awaited is awaited, or else refused by a synchronous check.</summary>
[RequiresUnreferencedCode("Memory guards read the types and fields of the code under test by reflection.")]
public static class LeakAssert
{
    /// <summary>Runs <paramref name="body"/>, and requires that the objects which it registers then die. Safe beside parallel tests.</summary>
    /// <param name="body">Creates, registers and uses the objects. What it captures stays alive until the check ends.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">An object is still alive.</exception>
    /// <exception cref="InconclusiveLeakCheckException">An object is still alive, and the heap does not show why.</exception>
    /// <exception cref="InvalidOperationException">The body registered nothing.</exception>
    public static Task CollectedAsync(Action<LeakWatch> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CollectionCheck.RunAsync(Returning(Body.Checked(body)), body.Target, new(false, options?.Directory, cancellationToken));

    /// <inheritdoc cref="CollectedAsync(Action{LeakWatch}, LeakCheckOptions?, CancellationToken)"/>
    public static Task CollectedAsync(Func<LeakWatch, Task> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CollectedAsync<Task>(body, options, cancellationToken);

    /// <inheritdoc cref="CollectedAsync(Action{LeakWatch}, LeakCheckOptions?, CancellationToken)"/>
    public static Task CollectedAsync<T>(Func<LeakWatch, T> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CollectionCheck.RunAsync(watch => Body.Awaited(body(watch)), Body.Checked(body).Target, new(false, options?.Directory, cancellationToken));

    /// <inheritdoc cref="CollectedAsync(Action{LeakWatch}, LeakCheckOptions?, CancellationToken)"/>
    public static void Collected(Action<LeakWatch> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        End(CollectionCheck.RunAsync(Returning(Body.Checked(body)), body.Target, new(true, options?.Directory, cancellationToken)));

    /// <inheritdoc cref="CollectedAsync(Action{LeakWatch}, LeakCheckOptions?, CancellationToken)"/>
    public static void Collected<T>(Func<LeakWatch, T> body, LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        End(CollectionCheck.RunAsync(watch => Body.Awaited(body(watch)), Body.Synchronous<T, Func<LeakWatch, T>>(body).Target, new(true, options?.Directory, cancellationToken)));

    /// <summary>Repeats <paramref name="operation"/> in rounds, and requires that the heap, the threads and the descriptors level off. It sees the whole process.</summary>
    /// <param name="operation">One call. Calls never overlap.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">Something kept pace with the calls through every round.</exception>
    /// <exception cref="InconclusiveLeakCheckException">Something still grows but has slowed, or the heap could not be captured whole.</exception>
    /// <exception cref="ArgumentOutOfRangeException">An option is out of range.</exception>
    public static Task NoGrowthAsync(Func<Task> operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CheckGrowth(Body.Checked(operation), false, options, cancellationToken);

    /// <inheritdoc cref="NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>
    public static Task NoGrowthAsync(Action operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CheckGrowth(Returning(Body.Checked(operation)), false, options, cancellationToken);

    /// <inheritdoc cref="NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>
    public static Task NoGrowthAsync<T>(Func<T> operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        CheckGrowth(Body.Checked(operation), false, options, cancellationToken);

    /// <inheritdoc cref="NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>
    public static void NoGrowth(Action operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        End(CheckGrowth(Returning(Body.Checked(operation)), true, options, cancellationToken));

    /// <inheritdoc cref="NoGrowthAsync(Func{Task}, GrowthCheckOptions?, CancellationToken)"/>
    public static void NoGrowth<T>(Func<T> operation, GrowthCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        End(CheckGrowth(Body.Synchronous<T, Func<T>>(operation), true, options, cancellationToken));

    /// <summary>Requires that one call of <paramref name="body"/>, with the work that it starts and awaits, allocates at most so much. Safe beside parallel tests.</summary>
    /// <param name="bytes">The most that passes, in bytes of the managed heap.</param>
    /// <param name="body">The code to count. After a failure it runs again, unless the options forbid that.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">It allocated more.</exception>
    /// <exception cref="InconclusiveLeakCheckException">It left a thread running.</exception>
    /// <exception cref="ArgumentOutOfRangeException">The limit or an option is negative.</exception>
    public static Task AllocatesAtMostAsync(long bytes, Func<Task> body, AllocationCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        AllocatesAtMostAsync<Task>(bytes, body, options, cancellationToken);

    /// <inheritdoc cref="AllocatesAtMostAsync(long, Func{Task}, AllocationCheckOptions?, CancellationToken)"/>
    public static Task AllocatesAtMostAsync(long bytes, Action body, AllocationCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        AllocatesAtMostAsync<bool>(bytes, Returning(Body.Checked(body)), options, cancellationToken);

    /// <inheritdoc cref="AllocatesAtMostAsync(long, Func{Task}, AllocationCheckOptions?, CancellationToken)"/>
    public static Task AllocatesAtMostAsync<T>(long bytes, Func<T> body, AllocationCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        AllocationCheck.RunAsync(bytes, Body.Checked(body), options, new(false, null, cancellationToken));

    /// <inheritdoc cref="AllocatesAtMostAsync(long, Func{Task}, AllocationCheckOptions?, CancellationToken)"/>
    public static void AllocatesAtMost(long bytes, Action body, AllocationCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        AllocatesAtMost<bool>(bytes, Returning(Body.Checked(body)), options, cancellationToken);

    /// <inheritdoc cref="AllocatesAtMostAsync(long, Func{Task}, AllocationCheckOptions?, CancellationToken)"/>
    public static void AllocatesAtMost<T>(long bytes, Func<T> body, AllocationCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        End(AllocationCheck.RunAsync(bytes, Body.Synchronous<T, Func<T>>(body), options, new(true, null, cancellationToken)));

    /// <summary>Requires that the process has at most <paramref name="limit"/> live objects of a type.</summary>
    /// <typeparam name="T">The type itself, without those derived from it.</typeparam>
    /// <param name="limit">The most that passes.</param>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the check with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryLeakException">The budget is exceeded.</exception>
    /// <exception cref="InconclusiveLeakCheckException">The heap could not be captured whole, with its types' names.</exception>
    /// <exception cref="ArgumentException">The limit is negative, or the type is abstract or an interface.</exception>
    public static Task AtMostInstancesAsync<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class => BudgetCheck.RunAsync(typeof(T), limit, isOfBytes: false, new(false, options?.Directory, cancellationToken));

    /// <inheritdoc cref="AtMostInstancesAsync"/>
    public static void AtMostInstances<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class => End(BudgetCheck.RunAsync(typeof(T), limit, isOfBytes: false, new(true, options?.Directory, cancellationToken)));

    /// <summary>Requires that the objects of a type, with all that each alone keeps alive, take at most <paramref name="limit"/> bytes.</summary>
    /// <inheritdoc cref="AtMostInstancesAsync" path="/typeparam|/param|/exception"/>
    public static Task AtMostRetainedBytesAsync<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class => BudgetCheck.RunAsync(typeof(T), limit, isOfBytes: true, new(false, options?.Directory, cancellationToken));

    /// <inheritdoc cref="AtMostRetainedBytesAsync"/>
    public static void AtMostRetainedBytes<T>(long limit, LeakCheckOptions? options = null, CancellationToken cancellationToken = default)
        where T : class => End(BudgetCheck.RunAsync(typeof(T), limit, isOfBytes: true, new(true, options?.Directory, cancellationToken)));

    private static Task CheckGrowth<T>(Func<T> operation, bool blocks, GrowthCheckOptions? options, CancellationToken cancellationToken)
    {
        var caller = new Caller(blocks, options?.Directory, cancellationToken);
        return new GrowthCheck(options ?? new(), caller).RunAsync(() => caller.WaitFor(Body.Awaited(operation())));
    }

    private static Func<bool> Returning(Action action) => () =>
    {
        action();
        return true;
    };

    private static Func<LeakWatch, Task> Returning(Action<LeakWatch> body) => watch =>
    {
        body(watch);
        return Task.CompletedTask;
    };

    private static void End(Task check) => check.GetAwaiter().GetResult();
}
