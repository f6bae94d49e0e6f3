using Memory.Introspect.Interop;

namespace Memory.Introspect;

public sealed partial class MemoryGraph
{
    /// <summary>Finds what keeps the objects of a type alive.</summary>
    /// <param name="typeName">The name in full, as C# writes it, or without its namespace or type arguments. All types of that name count.</param>
    /// <param name="maxPaths">The most paths to return, apart from those with <see cref="RootPath.AlsoHolds"/>. The default is 10.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <exception cref="MemoryIntrospectionException">The heap has no such object, or the analysis needs more memory than the graph's budget.</exception>
    /// <exception cref="ObjectDisposedException">The graph has been disposed.</exception>
    public RootPaths PathsToRoot(string typeName, int? maxPaths = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(typeName);
        return FindPaths(writer => writer.WriteString("type", typeName), maxPaths, cancellationToken);
    }

    /// <inheritdoc cref="PathsToRoot(string, int?, CancellationToken)"/>
    /// <param name="type">One of <see cref="Types"/>.</param>
    /// <param name="maxPaths">The most paths to return, apart from those with <see cref="RootPath.AlsoHolds"/>. The default is 10.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    public RootPaths PathsToRoot(HeapType type, int? maxPaths = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(type);
        return FindPaths(writer => writer.WriteNumber("typeIndex", IndexOf(type, nameof(type))), maxPaths, cancellationToken);
    }

    /// <inheritdoc cref="PathsToRoot(string, int?, CancellationToken)"/>
    /// <param name="type">The type itself, without those derived from it. It is matched by identity in a capture of this process, and otherwise by name.</param>
    /// <param name="maxPaths">The most paths to return, apart from those with <see cref="RootPath.AlsoHolds"/>. The default is 10.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    public RootPaths PathsToRoot(Type type, int? maxPaths = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(type);
        if (type.IsGenericTypeDefinition || !_isOfThisProcess)
        {
            return PathsToRoot(type.IsGenericTypeDefinition ? type.Name : type.ToString(), maxPaths, cancellationToken);
        }

        // No falling back on the name, which could be that of another nested type.
        ulong id = (nuint)(nint)type.TypeHandle.Value;
        HeapType found = Types.FirstOrDefault(other => other.TypeId == id)
            ?? throw new MemoryIntrospectionException(MemoryIntrospectionErrorKind.InvalidArgument, $"The heap has no object of type {type}. Types lists those that it has.");
        return PathsToRoot(found, maxPaths, cancellationToken);
    }

    /// <summary>Finds what keeps one object alive.</summary>
    /// <param name="node">One of <see cref="Nodes"/>.</param>
    /// <param name="maxPaths">The most paths to return, apart from those with <see cref="RootPath.AlsoHolds"/>. The default is 10.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public RootPaths PathsToRoot(HeapNode node, int? maxPaths = null, CancellationToken cancellationToken = default) =>
        FindPaths(writer => writer.WriteNumber("node", IndexOf(node)), maxPaths, cancellationToken);

    /// <summary>Finds what would keep one object alive if the objects of some type were gone. There may be no such path.</summary>
    /// <param name="node">One of <see cref="Nodes"/>.</param>
    /// <param name="ignored">One of <see cref="Types"/>. No path leads through its objects.</param>
    /// <param name="maxPaths">The most paths to return, apart from those with <see cref="RootPath.AlsoHolds"/>. The default is 10.</param>
    /// <param name="cancellationToken">Ends the analysis with an <see cref="OperationCanceledException"/>.</param>
    /// <inheritdoc cref="GetRetainedSizes" path="/exception"/>
    public RootPaths PathsToRootWithout(HeapNode node, HeapType ignored, int? maxPaths = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(ignored);
        return FindPaths(WriteTarget, maxPaths, cancellationToken);

        void WriteTarget(Request writer)
        {
            writer.WriteNumber("node", IndexOf(node));
            writer.WriteNumber("ignoreTypeIndex", IndexOf(ignored, nameof(ignored)));
        }
    }

    private int IndexOf(HeapType type, string name)
    {
        int index = Types.TakeWhile(other => other != type).Count();
        return index < Types.Count ? index : throw OfAnotherGraph(name);
    }

    private RootPaths FindPaths(Action<Request> writeTarget, int? maxPaths, CancellationToken cancellationToken)
    {
        Arguments.RequirePositive(maxPaths, nameof(maxPaths));
        return Analyze("findPaths", WriteFields, [], outcome => new RootPaths(outcome), cancellationToken);

        void WriteFields(Request writer)
        {
            writeTarget(writer);
            writer.WriteOptional("top", maxPaths);
        }
    }
}
