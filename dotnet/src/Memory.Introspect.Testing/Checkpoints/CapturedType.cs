namespace Memory.Introspect.Testing;

/// <summary>A type of a checkpoint, as reflection knows it. It does not keep a plug-in loaded.</summary>
internal sealed class CapturedType
{
    // The public way exists only from .NET 7 on.
    private static readonly Func<nint, RuntimeTypeHandle> ToHandle =
        typeof(RuntimeTypeHandle).GetMethod("FromIntPtr")?.CreateDelegate<Func<nint, RuntimeTypeHandle>>() ?? ToHandleOnNet6;

    private readonly WeakReference<Type> _type;

    /// <summary>Of a plug-in's type: what it derives from and implements outside the plug-in, for when it has been unloaded.</summary>
    private readonly Type[] _lastingAncestors;

    /// <summary>The caller has kept every assembly loaded since the capture, so the handle is still good.</summary>
    internal CapturedType(HeapType heapType)
    {
        Type type = Type.GetTypeFromHandle(ToHandle((nint)heapType.TypeId!.Value))!;
        (HeapType, Namespace, _type) = (heapType, type.Namespace ?? "", new(type));
        _lastingAncestors = type.IsCollectible ? [.. Ancestors(type).Where(ancestor => !ancestor.IsCollectible)] : [];
        IsOurs = type.Assembly == typeof(CapturedType).Assembly || type.Assembly == typeof(MemoryGraph).Assembly;
    }

    internal HeapType HeapType { get; }

    internal string Namespace { get; }

    internal bool IsOurs { get; }

    internal bool Is(Type wanted) => _type.TryGetTarget(out Type? type) && WithDefinition(type).Contains(wanted);

    internal bool IsAssignableTo(Type wanted) => _type.TryGetTarget(out Type? type)
        ? wanted.IsGenericTypeDefinition ? Ancestors(type).Contains(wanted) : type.IsAssignableTo(wanted)
        : Array.Exists(_lastingAncestors, ancestor => ancestor.IsAssignableTo(wanted));

    private static unsafe RuntimeTypeHandle ToHandleOnNet6(nint methodTable)
    {
        // There a TypedReference is an address and a type's handle. The address stays null, and is never followed.
        TypedReference reference = default;
#pragma warning disable CS8500
        ((nint*)&reference)[1] = methodTable;
#pragma warning restore CS8500
        return TypedReference.TargetTypeToken(reference);
    }

    private static Type[] WithDefinition(Type type) => type.IsConstructedGenericType ? [type, type.GetGenericTypeDefinition()] : [type];

    /// <summary>Itself too.</summary>
    private static IEnumerable<Type> Ancestors(Type type) => WithDefinition(type).Concat(type.BaseType is { } above ? Ancestors(above) : []).Concat(type.GetInterfaces().SelectMany(WithDefinition));
}
