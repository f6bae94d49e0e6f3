using System.Diagnostics.CodeAnalysis;
using System.Reflection;
using System.Runtime.CompilerServices;
using Memory.Introspect.Interop;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;

namespace Memory.Introspect.AspNetCore;

/// <summary>Runs the static constructors that we would else first need when memory is <see cref="Scarcity">scarce</see>.</summary>
[UnconditionalSuppressMessage("Trimming", "IL2026", Justification = WhatIsTrimmed)]
[UnconditionalSuppressMessage("Trimming", "IL2059", Justification = WhatIsTrimmed)]
[UnconditionalSuppressMessage("Trimming", "IL2070", Justification = WhatIsTrimmed)]
internal static class Rehearsal
{
    private const string WhatIsTrimmed = "What was trimmed never runs, and so needs no rehearsal.";

    private static bool _isDone;

    public static void Run()
    {
        if (_isDone)
        {
            return;
        }

        GC.KeepAlive(new InvalidOperationException().Message);

        // Each part of a wait for a task. A short wait would not do: it blocks only if its spinning has left it time.
        _ = new TaskCompletionSource().Task.Wait(0);
        RuntimeHelpers.RunClassConstructor(typeof(SpinWait).TypeHandle);
        RuntimeHelpers.RunClassConstructor(typeof(ManualResetEventSlim).TypeHandle);
        ThreadPool.GetMinThreads(out _, out _);
        object gate = new();
        lock (gate)
        {
            _ = Monitor.Wait(gate, 1);
        }

        Type[] ours = [.. TypesBeside(typeof(Scarcity)).Concat(TypesBeside(typeof(Rehearsal))).Where(type => !type.ContainsGenericParameters)];
        foreach (Type type in ours)
        {
            RuntimeHelpers.RunClassConstructor(type.TypeHandle);
        }

        // Each shape of log line has a generic type of the framework's, which the app's own lines share.
        foreach (FieldInfo field in ours.SelectMany(type => type.GetFields(BindingFlags.Static | BindingFlags.NonPublic)))
        {
            if (field.FieldType.GenericTypeArguments is [var first, .. var rest] && first == typeof(ILogger) && field.GetValue(null) is Delegate line)
            {
                _ = line.DynamicInvoke([NullLogger.Instance, .. new object?[rest.Length]]);
            }
        }

        _isDone = true;
    }

    private static IEnumerable<Type> TypesBeside(Type type)
    {
        try
        {
            return type.Assembly.GetTypes();
        }
        catch (ReflectionTypeLoadException error)
        {
            // A host such as F# Interactive has only the parts of ASP.NET Core that a watcher needs.
            return error.Types.OfType<Type>();
        }
    }
}
