using System.Globalization;
using Microsoft.AspNetCore.Http;

namespace Memory.Introspect.AspNetCore;

/// <summary>The page with a button for each capture. It holds nothing from the request or the heap.</summary>
internal sealed class IndexPage(MemoryIntrospectEndpointOptions options)
{
    public Task ServeAsync(HttpContext context) => Reply.Html(Asset("index.html")
        .Replace("{{seconds}}", options.DefaultSeconds.ToString(CultureInfo.InvariantCulture), StringComparison.Ordinal)
        .Replace("{{maxSeconds}}", options.MaxSeconds.ToString(CultureInfo.InvariantCulture), StringComparison.Ordinal)
        .Replace("data-if-dumps", options.AllowDumps ? "" : "hidden", StringComparison.Ordinal)
        .Replace("/*style*/", Asset("index.css"), StringComparison.Ordinal)
        .Replace("/*script*/", Asset("index.js"), StringComparison.Ordinal)).SendAsync(context);

    private static string Asset(string name)
    {
        using var reader = new StreamReader(typeof(IndexPage).Assembly.GetManifestResourceStream(name)!);
        return reader.ReadToEnd();
    }
}
