namespace Memory.Introspect;

/// <summary>Holds the types of dump that <see cref="MemoryIntrospector"/> can write.</summary>
public static class Dumper
{
    /// <summary>How much of a process a dump holds.</summary>
    public enum CollectionType
    {
        /// <summary>All memory, mapped files included.</summary>
        Full = 0,

        /// <summary>The heaps, threads and stacks, without mapped files.</summary>
        Heap = 1,

        /// <summary>The modules, threads, stacks and exceptions. It has no usable heap.</summary>
        Mini = 2,

        /// <summary>Like <see cref="Mini"/>, less the personal data that the runtime knows to leave out.</summary>
        Triage = 3,
    }
}
