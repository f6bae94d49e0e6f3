using System.Diagnostics;
using System.Reflection;
using System.Text.RegularExpressions;

namespace Memory.Introspect.Testing;

/// <summary>Who asked for a check, and how.</summary>
/// <param name="Blocks">Whether the check is a synchronous one. Its tasks have then ended when they are returned, so it stays on its thread.</param>
/// <param name="Directory">Where a failure's files go.</param>
/// <param name="CancellationToken">Ends the check.</param>
internal sealed record Caller(bool Blocks, string? Directory, CancellationToken CancellationToken)
{
    private readonly StackTrace _stack = new();

    /// <summary>The test's class and method. A helper's, where no test is on the stack.</summary>
    internal (Type Class, string Method) FindTest()
    {
        (Type Class, string Method)[] callers = [.. _stack.GetFrames().Select(frame => frame.GetMethod()).OfType<MethodBase>()
            .Where(method => method.DeclaringType is { } type && type.Assembly != typeof(Caller).Assembly && type.Assembly != typeof(object).Assembly)
            .Select(AsWritten)];
        return callers.Where(IsTest).Concat(callers).FirstOrDefault((typeof(LeakAssert), "check"));
    }

    internal Task WaitFor(Task task)
    {
        if (Blocks)
        {
            task.GetAwaiter().GetResult();
        }

        return task;
    }

    /// <summary>Runs work that blocks. A new thread has no stale references on its stack, and leaves the pool to the code under test.</summary>
    internal Task<T> OnNewThread<T>(Func<T> work)
    {
        var completion = new PendingCheck<T>();
        new Thread(() =>
        {
            try
            {
                completion.SetResult(work());
            }
            catch (Exception error)
            {
                completion.SetException(error);
            }
        })
        { IsBackground = true, Name = "mi-leak-check" }.UnsafeStart();
        _ = WaitFor(completion.Task);
        return completion.Task;
    }

    internal Task OnNewThread(Action work) => OnNewThread(() =>
    {
        work();
        return 0;
    });

    /// <summary>A lambda or a state machine has the name of its method in angle brackets, and may be in a class of the compiler's.</summary>
    private static (Type Class, string Method) AsWritten(MethodBase method)
    {
        Type type = method.DeclaringType!;
        Match written = Regex.Match(method.Name + type.Name, "<([^<>]+)>");
        while (type is { Name: ['<', ..], DeclaringType: { } outer })
        {
            type = outer;
        }

        return (type, written.Success ? written.Groups[1].Value : method.Name);
    }

    private static bool IsTest((Type Class, string Method) caller) => caller.Class.GetMember(caller.Method)
        .SelectMany(member => member.CustomAttributes).Any(attribute => Regex.IsMatch(attribute.AttributeType.Name, "Fact|Theory|Test"));
}

/// <summary>A class of its own, so that a path shows where it leads from a check to the test that awaits it.</summary>
internal sealed class PendingCheck<T>() : TaskCompletionSource<T>(TaskCreationOptions.RunContinuationsAsynchronously);
