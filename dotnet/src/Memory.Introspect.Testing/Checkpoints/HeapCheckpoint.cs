using System.Diagnostics.CodeAnalysis;
using Memory.Introspect.Interop;

namespace Memory.Introspect.Testing;

/// <summary>The live objects of this process at one moment, for any number of assertions. It keeps none of them alive.</summary>
[RequiresUnreferencedCode("Memory guards read the types and fields of the code under test by reflection.")]
public sealed class HeapCheckpoint : IDisposable
{
    private static int _taken;

    private readonly CapturedType[] _types;

    /// <summary>By type, what other checkpoints keep.</summary>
    private readonly IReadOnlyList<Total> _ours;

    private HeapCheckpoint(Caller caller)
    {
        (Caller, Number) = (caller, Interlocked.Increment(ref _taken));
        OwnHeap.Settle();
        using var kept = new KeptAssemblies();
        _ = kept.KeepAll(caller.CancellationToken);
        Graph = OwnHeap.Capture(null, caller.CancellationToken);
        _types = [.. Graph.Types.Select(type => new CapturedType(type))];
        _ours = Graph.FreedWith(OurHolders, caller.CancellationToken);
    }

    internal MemoryGraph Graph { get; }

    internal Caller Caller { get; }

    internal int Number { get; }

    private IEnumerable<HeapType> OurHolders => Graph.Find(typeof(HeapCheckpoint)) is { } type ? [type] : [];

    /// <summary>Collects garbage and captures the heap. It sees the whole process.</summary>
    /// <param name="options">The settings, or null for the defaults.</param>
    /// <param name="cancellationToken">Ends the capture with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="InconclusiveLeakCheckException">The heap could not be captured whole, with its types' names.</exception>
    public static Task<HeapCheckpoint> TakeAsync(LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        Take(new Caller(false, options?.Directory, cancellationToken));

    /// <inheritdoc cref="TakeAsync"/>
    public static HeapCheckpoint Take(LeakCheckOptions? options = null, CancellationToken cancellationToken = default) =>
        Take(new Caller(true, options?.Directory, cancellationToken)).Result;

    /// <summary>The objects of one type, without those of types derived from it.</summary>
    /// <typeparam name="T">The type.</typeparam>
    /// <exception cref="ArgumentException">The type is abstract or an interface.</exception>
    public HeapSelection OfType<T>() => OfType(typeof(T));

    /// <inheritdoc cref="OfType{T}" path="/summary|/exception"/>
    /// <param name="type">The type. An open one, such as <c>typeof(List&lt;&gt;)</c>, stands for all that are made from it.</param>
    public HeapSelection OfType(Type type)
    {
        ArgumentNullException.ThrowIfNull(type);
        return type.IsAbstract
            ? throw new ArgumentException($"No object is exactly of type {type}. Use AssignableTo.", nameof(type))
            : new(this, $"of type {type}", other => other.Is(type));
    }

    /// <summary>The objects that are of a type, derive from it or implement it.</summary>
    /// <typeparam name="T">The class or interface.</typeparam>
    public HeapSelection AssignableTo<T>() => AssignableTo(typeof(T));

    /// <inheritdoc cref="AssignableTo{T}" path="/summary"/>
    /// <param name="type">The class or interface. An open one, such as <c>typeof(IObserver&lt;&gt;)</c>, stands for all that are made from it.</param>
    public HeapSelection AssignableTo(Type type)
    {
        ArgumentNullException.ThrowIfNull(type);
        return new(this, $"assignable to {type}", other => other.IsAssignableTo(type));
    }

    /// <summary>The objects whose types are in a namespace or in one below it. An array is in that of its elements.</summary>
    /// <param name="name">The namespace in full, in its own letter case.</param>
    /// <exception cref="ArgumentException">The name is blank, or is a pattern.</exception>
    public HeapSelection InNamespace(string name)
    {
        ArgumentNullException.ThrowIfNull(name);
        return name.Split('.').All(part => part.Length > 0 && part.All(letter => char.IsLetterOrDigit(letter) || letter == '_'))
            ? new(this, $"in {name}", other => $"{other.Namespace}.".StartsWith($"{name}.", StringComparison.Ordinal))
            : throw new ArgumentException($"\"{name}\" is no namespace. Give one such as Shop.Orders: those below it count too.", nameof(name));
    }

    /// <summary>Frees the capture. Its selections can then no longer tell retained bytes or holders.</summary>
    public void Dispose() => Graph.Dispose();

    /// <summary>The selected types, each with its own objects.</summary>
    internal IEnumerable<(HeapType Type, Total Total)> Own(Func<CapturedType, bool> selects) => _types.Zip(_ours)
        .Where(row => !row.First.IsOurs && selects(row.First))
        .Select(row => (row.First.HeapType, new Total(row.First.HeapType.Count - row.Second.Count, row.First.HeapType.TotalSize - row.Second.Bytes)));

    /// <summary>Every type, with what would be freed of it with the selected ones.</summary>
    internal IEnumerable<(HeapType Type, Total Total)> Retained(Func<CapturedType, bool> selects) => Graph.Types
        .Zip(Graph.FreedWith(Own(selects).Select(row => row.Type).Concat(OurHolders), CancellationToken.None), _ours)
        .Select(row => (row.First, new Total(row.Second.Count - row.Third.Count, row.Second.Bytes - row.Third.Bytes)));

    private static Task<HeapCheckpoint> Take(Caller caller) => caller.OnNewThread(() => OwnHeap.InTurn(() => new HeapCheckpoint(caller), caller.CancellationToken));
}
