using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;

namespace Memory.Introspect.Tests;

internal static class Assert
{
    public static void True([DoesNotReturnIf(false)] bool condition, object? detail = null, [CallerArgumentExpression(nameof(condition))] string claim = "")
    {
        if (!condition)
        {
            throw new FailureException($"Not true: {claim}. {detail}");
        }
    }

    public static void Equal<T>(T expected, T actual, [CallerArgumentExpression(nameof(actual))] string what = "") =>
        True(EqualityComparer<T>.Default.Equals(expected, actual), $"It is {actual}.", $"{what} is {expected}");

    public static void Contains(string part, string text) => True(text.Contains(part, StringComparison.Ordinal), text, $"the text holds '{part}'");

    public static T Throws<T>(Action action, [CallerArgumentExpression(nameof(action))] string what = "")
        where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            return error;
        }

        throw new FailureException($"No {typeof(T).Name} from {what}.");
    }

    public static MemoryGraph Succeeded(MemoryGraphResult result)
    {
        True(result.Success, $"{result.Exception?.Kind}: {result.Exception?.Message}");
        True(result is { Cancelled: false, Timeouted: false, NoHeapFound: false, Graph: not null });
        return result.Graph;
    }

    /// <summary>Checks the kind and every flag that follows from it, and returns the message.</summary>
    public static string Failed(MemoryIntrospectionErrorKind kind, MemoryGraphResult result)
    {
        True(!result.Success && result.Graph is null);
        True(result.Exception.Kind == kind, $"Wanted {kind}, got {result.Exception.Kind}: {result.Exception.Message}");
        Equal(kind is MemoryIntrospectionErrorKind.Cancelled, result.Cancelled);
        Equal(kind is MemoryIntrospectionErrorKind.Timeout, result.Timeouted);
        Equal(kind is MemoryIntrospectionErrorKind.NoHeap or MemoryIntrospectionErrorKind.NodeLimit, result.NoHeapFound);
        return result.Exception.Message;
    }

    /// <summary>For what another thread does shortly. <paramref name="problem"/> returns null once all is well.</summary>
    public static void Eventually(Func<string?> problem)
    {
        for (int attempt = 0; attempt < 200 && problem() is not null; attempt++)
        {
            Thread.Sleep(100);
        }

        if (problem() is { } remaining)
        {
            throw new FailureException(remaining);
        }
    }

    private sealed class FailureException(string message) : Exception(message);
}
