using System.Reflection;
using System.Runtime.CompilerServices;

namespace Memory.Introspect.Testing;

/// <summary>The code under test, whatever it returns. A check that went on before that had ended would pass on anything.</summary>
internal static class Body
{
    /// <summary>Refuses an <c>async void</c> method.</summary>
    internal static T Checked<T>(T body, [CallerArgumentExpression(nameof(body))] string name = "")
        where T : Delegate
    {
        ArgumentNullException.ThrowIfNull(body, name);
        return body.Method.ReturnType == typeof(void) && body.Method.IsDefined(typeof(AsyncStateMachineAttribute))
            ? throw new ArgumentException("Nothing can wait for an async void method. Make it return a Task.", name)
            : body;
    }

    /// <summary>Refuses one whose <typeparamref name="TResult"/> can be awaited. To block on that could deadlock.</summary>
    internal static T Synchronous<TResult, T>(T body, [CallerArgumentExpression(nameof(body))] string name = "")
        where T : Delegate => Awaiter<TResult>.Get is null
            ? Checked(body, name)
            : throw new ArgumentException($"It returns a {typeof(TResult).Name}, which this check cannot await. Use the form whose name ends in Async.", name);

    /// <summary>Ends when <paramref name="result"/> does, if that can be awaited.</summary>
    internal static Task Awaited<T>(T result)
    {
        if (result is Task task)
        {
            return task;
        }

        if (Awaiter<T>.Get is not { } getAwaiter)
        {
            return Task.CompletedTask;
        }

        var awaiter = (INotifyCompletion)Call(getAwaiter, result)!;
        var completion = new TaskCompletionSource();
        if ((bool)getAwaiter.ReturnType.GetProperty(nameof(TaskAwaiter.IsCompleted))!.GetValue(awaiter)!)
        {
            Finish();
        }
        else
        {
            awaiter.OnCompleted(Finish);
        }

        return completion.Task;

        void Finish()
        {
            try
            {
                _ = Call(getAwaiter.ReturnType.GetMethod(nameof(TaskAwaiter.GetResult), Type.EmptyTypes)!, awaiter);
                completion.SetResult();
            }
            catch (Exception error)
            {
                completion.SetException(error);
            }
        }
    }

    private static object? Call(MethodInfo method, object? target) => method.Invoke(target, BindingFlags.DoNotWrapExceptions, null, null, null);

    private static class Awaiter<T>
    {
        internal static readonly MethodInfo? Get = typeof(T).GetMethod(nameof(Task.GetAwaiter), Type.EmptyTypes);
    }
}
