using System.Threading.Channels;

namespace Gallery;

internal sealed class UnreadChannel : Case
{
    private static readonly Channel<Email> Outbox = IsFixed
        ? Channel.CreateBounded<Email>(new BoundedChannelOptions(Limit) { FullMode = BoundedChannelFullMode.DropOldest })
        : Channel.CreateUnbounded<Email>();

    protected override void Operate(int number) => Outbox.Writer.TryWrite(new Email());
}

internal sealed class Email : Payload;
