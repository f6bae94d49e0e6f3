namespace Memory.Introspect.Testing;

/// <summary>A check could not see enough of the heap to give a verdict. The message says why.</summary>
public sealed class InconclusiveLeakCheckException : Exception
{
    internal InconclusiveLeakCheckException(string reason, Exception? cause = null)
        : base($"The leak check is inconclusive. {reason}", cause)
    {
    }
}
