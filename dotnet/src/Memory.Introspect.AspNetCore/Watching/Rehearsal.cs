using System.Reflection;
using Memory.Introspect.Interop;
using Microsoft.Extensions.Logging;
using Microsoft.Extensions.Logging.Abstractions;

namespace Memory.Introspect.AspNetCore;

/// <summary>Runs the static constructors that we would else first need when memory is <see cref="Scarcity">scarce</see>.</summary>
internal static class Rehearsal
{
    public static void Run()
    {
        Scarcity.RunStaticConstructors(typeof(Scarcity));
        Scarcity.RunStaticConstructors(typeof(Rehearsal));

        // Each shape of log line has a generic type of the framework's, which the app's own lines share.
        var fields = typeof(Rehearsal).Assembly.GetTypes().Where(type => !type.ContainsGenericParameters)
            .SelectMany(type => type.GetFields(BindingFlags.Static | BindingFlags.NonPublic));
        foreach (FieldInfo field in fields)
        {
            if (field.FieldType.GenericTypeArguments is [var first, .. var rest] && first == typeof(ILogger) && field.GetValue(null) is Delegate line)
            {
                _ = line.DynamicInvoke([NullLogger.Instance, .. new object?[rest.Length]]);
            }
        }
    }
}
