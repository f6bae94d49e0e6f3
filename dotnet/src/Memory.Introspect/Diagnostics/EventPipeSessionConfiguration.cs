namespace Memory.Introspect.Diagnostics;

/// <summary>The settings of an event session.</summary>
public sealed class EventPipeSessionConfiguration
{
    private const long FullRundown = 0x80020139;

    /// <summary>Settings with the usual rundown, or with none.</summary>
    /// <exception cref="ArgumentException">There is no provider, or the buffer's size is not positive.</exception>
    public EventPipeSessionConfiguration(IEnumerable<EventPipeProvider> providers, int circularBufferSizeMB = DiagnosticsClient.DefaultCircularBufferMB, bool requestRundown = true, bool requestStackwalk = true)
        : this(providers, circularBufferSizeMB, requestRundown ? FullRundown : 0, requestStackwalk)
    {
    }

    /// <summary>Settings with a rundown of chosen keywords, which needs .NET 9.</summary>
    /// <exception cref="ArgumentException">There is no provider, or the buffer's size is not positive.</exception>
    public EventPipeSessionConfiguration(IEnumerable<EventPipeProvider> providers, int circularBufferSizeMB, long rundownKeyword, bool requestStackwalk = true)
    {
        ArgumentNullException.ThrowIfNull(providers);
        Arguments.RequirePositive(circularBufferSizeMB, nameof(circularBufferSizeMB));
        EventPipeProvider[] copy = providers.ToArray();
        if (copy.Length == 0 || Array.Exists(copy, provider => provider is null))
        {
            throw new ArgumentException("A session needs at least one provider, and none may be null.", nameof(providers));
        }

        Providers = Array.AsReadOnly(copy);
        CircularBufferSizeInMB = circularBufferSizeMB;
        RundownKeyword = rundownKeyword;
        RequestStackwalk = requestStackwalk;
    }

    /// <summary>The events to send.</summary>
    public IReadOnlyCollection<EventPipeProvider> Providers { get; }

    /// <summary>The most memory that the runtime uses for events which are not yet read. It drops those that do not fit.</summary>
    public int CircularBufferSizeInMB { get; }

    /// <summary>Whether the stream ends with a list of what is loaded, which stacks need for their names.</summary>
    public bool RequestRundown => RundownKeyword != 0;

    /// <summary>What that list holds, as keywords of the rundown provider.</summary>
    public long RundownKeyword { get; }

    /// <summary>Whether events carry stacks. Turning them off makes events cheaper, and needs .NET 9.</summary>
    public bool RequestStackwalk { get; }
}
