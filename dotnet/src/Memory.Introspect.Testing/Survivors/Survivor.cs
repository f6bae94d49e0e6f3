using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

namespace Memory.Introspect.Testing;

/// <summary>A watched object that outlived its body, with what holds that very instance.</summary>
internal sealed class Survivor(Watched watched, string typeName, IReadOnlyList<RootPath> paths, string?[] scopeNames)
{
    private const int MostNames = 3;

    internal Watched Watched => watched;

    private string TypeName => typeName;

    internal IReadOnlyList<RootPath> Paths => paths;

    /// <summary>False where a running method or a pending finalizer may yet let go.</summary>
    internal bool IsFirmlyHeld => paths.Any(path => StartsAtScope(path) || path.RootKind is not (HeapRootKind.Stack or HeapRootKind.FinalizerQueue));

    /// <summary>Captures the heap with a marker on each object, by which it is found there. The caller has the turn.</summary>
    internal static List<Survivor> Trace(Watched[] watched, object? scope, CancellationToken cancellationToken)
    {
        using MemoryGraph graph = CaptureMarked(watched, scope, cancellationToken);
        HeapType? listType = graph.Find(typeof(Marker[]));

        // The list of an earlier check is empty, if it is alive at all.
        HeapNode[] markers = [.. graph.Nodes.Where(node => node.Type == listType).SelectMany(list => list.References)];
        if (markers.Length != watched.Length)
        {
            throw new InconclusiveLeakCheckException("The watched objects are still alive, but the captured heap does not list them.");
        }

        string?[] scopeNames = [graph.Find(typeof(TestVariable[]))?.DisplayName, scope is null ? null : graph.Find(scope.GetType())?.DisplayName];
        return [.. watched.Zip(markers, Follow)];

        Survivor Follow(Watched one, HeapNode marker)
        {
            IEnumerable<RootPath> PathsTo(HeapNode node) => graph.PathsToRootWithout(node, marker.Type, null, cancellationToken).Where(IsOfTheApp);
            (HeapNode[] targets, HeapType? loaderType) = ([.. marker.References], graph.Types.FirstOrDefault(type => type.Name == "System.Reflection.LoaderAllocator"));
            if (targets is not [HeapNode node, ..])
            {
                return new(one, one.Type.ToString(), [], scopeNames);
            }

            // The runtime keeps an unloading context under a handle, for as long as anything holds its LoaderAllocator.
            RootPath[] plugIns = [.. targets.Skip(1).SelectMany(assembly => assembly.References).Where(other => other.Type == loaderType)
                .SelectMany(PathsTo).Where(path => !IsBareHandle(path))];
            return new(one, node.Type.DisplayName, [.. PathsTo(node).Where(path => plugIns.Length == 0 || !IsBareHandle(path)), .. plugIns], scopeNames);
        }
    }

    /// <summary>For objects of one type.</summary>
    internal static string Label(Survivor[] alike)
    {
        string[] names = [.. alike.Select(one => one.Watched.Name).OfType<string>().Distinct().Select(name => $"\"{name}\"")];
        string listed = string.Join(", ", names.Take(MostNames).Concat(names.Length > MostNames ? ["..."] : []));
        return $"{(alike.Length > 1 ? $"{alike.Length} x " : "")}{alike[0].TypeName} {listed}".TrimEnd();
    }

    internal void Describe(Failure failure, string label)
    {
        if (paths.Count == 0)
        {
            failure.Line($"  {label} has no holder that the heap shows.");
        }
        else if (paths.All(IsOwnVariable))
        {
            failure.Line($"  {label} is held only by the test's own variable or field. Declare it inside the body, or set it to null there.");
        }
        else
        {
            failure.Line($"  {label} is held by:");
            foreach (RootPath path in paths)
            {
                if (StartsAtScope(path))
                {
                    failure.Path(path.Path.Skip(2).Prepend(Failure.TestsVariable), path.Advice);
                }
                else
                {
                    failure.Path(path);
                }
            }
        }
    }

    private static MemoryGraph CaptureMarked(Watched[] watched, object? scope, CancellationToken cancellationToken)
    {
        var markers = new Marker[watched.Length];
        try
        {
            Mark(watched, markers);
            TestVariable[] others = OtherVariables(scope, markers);
            MemoryGraph graph = OwnHeap.SettleAndCapture(cancellationToken);
            Array.Clear(others);
            return graph;
        }
        finally
        {
            Array.ForEach(markers, marker => marker?.Release());
            Array.Clear(markers);
        }
    }

    // Its frame has ended by the time of the capture, so no temporary of it shows as a stack root.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Mark(Watched[] watched, Marker[] markers)
    {
        for (int i = 0; i < watched.Length; i++)
        {
            object? target = watched[i].Reference.Target;
            markers[i] = new Marker { Target = target, AssemblyOfContext = (target as AssemblyLoadContext)?.Assemblies.FirstOrDefault() };
        }
    }

    /// <summary>The search sets aside each holder that it finds. Were that the closure, a captured publisher that also holds the object would go unseen.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static TestVariable[] OtherVariables(object? scope, Marker[] markers)
    {
        var values = new HashSet<object>(ReferenceEqualityComparer.Instance);
        var pending = new Stack<object>(scope is null ? [] : [scope]);
        while (pending.TryPop(out object? holder))
        {
            foreach (FieldInfo field in holder.GetType().GetFields(BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic))
            {
                if (!field.FieldType.IsValueType && field.GetValue(holder) is { } value && values.Add(value) && IsClosure(value.GetType().Name))
                {
                    pending.Push(value);
                }
            }
        }

        values.RemoveWhere(value => value == scope || IsClosure(value.GetType().Name) || Array.Exists(markers, marker => marker.Target == value));
        TestVariable[] variables = [.. values.Select(value => new TestVariable(value))];
        values.Clear();
        return variables;
    }

    /// <summary>A snapshot gives a root to what the runtime keeps for good.</summary>
    private static bool IsOfTheApp(RootPath path) => path.RootKind is not HeapRootKind.Other;

    private static bool IsBareHandle(RootPath path) => path is { RootKind: HeapRootKind.StrongHandle, Path.Count: 2 };

    private static bool IsClosure(string typeName) => typeName.Contains("c__DisplayClass", StringComparison.Ordinal);

    private bool StartsAtScope(RootPath path) => path is { RootKind: HeapRootKind.Stack, Path.Count: > 2 } && Array.Exists(scopeNames, name => IsStepOf(name, path.Path[1]));

    /// <summary>A snapshot adds the field to the name of the type.</summary>
    private static bool IsStepOf(string? typeName, string step) =>
        typeName is not null && (step == typeName || (step.StartsWith($"{typeName}.", StringComparison.Ordinal) && !step.AsSpan(typeName.Length + 1).Contains('.')));

    // Variables of outer blocks are in further closures, which the body's own refers to.
    private bool IsOwnVariable(RootPath path) =>
        StartsAtScope(path) && path.Path.Skip(2).SkipLast(1).All(IsClosure);

    private readonly record struct TestVariable(object Value);

    private sealed class Marker
    {
        internal object? Target { get; set; }

        internal Assembly? AssemblyOfContext { get; set; }

        internal void Release() => (Target, AssemblyOfContext) = (null, null);
    }
}
