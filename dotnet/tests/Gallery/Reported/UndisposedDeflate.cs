using System.IO.Compression;

namespace Gallery;

/// <summary>An undisposed stream keeps zlib's native state until a finalizer runs, and the tiny managed part brings no GC (dotnet/runtime 69411).</summary>
internal sealed class UndisposedDeflate : Case
{
    private static readonly byte[] Message = new byte[2000];

    protected override void Operate(int number)
    {
        var stream = new DeflateStream(Stream.Null, CompressionLevel.Optimal);
        stream.Write(Message);
        stream.Flush();
        if (IsFixed)
        {
            stream.Dispose();
        }
    }
}
