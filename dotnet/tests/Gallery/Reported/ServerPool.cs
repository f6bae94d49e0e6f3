using System.Buffers;

namespace Gallery;

/// <summary>Kestrel's pool grows to the largest response that is written at once, and before .NET 10 never shrinks (dotnet/aspnetcore 55490).</summary>
internal sealed class ServerPool : WebCase
{
    private static readonly byte[] Chunk = new byte[4096];

    protected override Delegate Handler => async (int number, HttpResponse response) =>
    {
        await response.StartAsync();
        for (int block = 0; block < number; block++)
        {
            response.BodyWriter.Write(Chunk);
            if (IsFixed)
            {
                await response.BodyWriter.FlushAsync();
            }
        }
    };

    /// <summary>One response, which is larger than the last.</summary>
    public override void Load(int first, int count)
    {
        using Stream body = Client.GetStreamAsync($"/{3 * (first + count)}").GetAwaiter().GetResult();
        body.CopyTo(Stream.Null);
    }
}
