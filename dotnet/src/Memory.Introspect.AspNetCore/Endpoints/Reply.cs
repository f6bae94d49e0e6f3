using System.Text;
using System.Text.Json;
using Microsoft.AspNetCore.Http;

namespace Memory.Introspect.AspNetCore;

/// <summary>A response that is whole before its first byte is sent, so that a failure never looks like a short file.</summary>
internal sealed record Reply(int Status, string ContentType, Stream Body, string? FileName = null)
{
    private const string FileType = "application/octet-stream";

    // A report that the index page opens inherits this policy, and has its script and style inline.
    private const string Policy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
        + "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

    public static Reply Html(string page) => new(StatusCodes.Status200OK, "text/html; charset=utf-8", new MemoryStream(Encoding.UTF8.GetBytes(page)));

    public static Reply Json(Action<Utf8JsonWriter> writeFields, int status = StatusCodes.Status200OK)
    {
        var body = new MemoryStream();
        using (var writer = new Utf8JsonWriter(body))
        {
            writer.WriteStartObject();
            writeFields(writer);
            writer.WriteEndObject();
        }

        body.Position = 0;
        return new(status, "application/json; charset=utf-8", body);
    }

    public static Reply Error(int status, string kind, string message) => Json(
        writer =>
        {
            writer.WriteStartObject("error");
            writer.WriteString("kind", kind);
            writer.WriteString("message", message);
            writer.WriteEndObject();
        },
        status);

    /// <summary>Has a file written in a private folder. The folder is gone on return, and the file lives on only as the open body.</summary>
    public static Reply Download(string kind, string extension, Action<string> write)
    {
        string name = NameOf(kind, extension);
        DirectoryInfo folder = Directory.CreateTempSubdirectory("memory-introspect-");
        try
        {
            string path = Path.Combine(folder.FullName, name);
            write(path);
            return new(StatusCodes.Status200OK, FileType, File.Open(path, FileMode.Open, FileAccess.Read, FileShare.Delete), name);
        }
        finally
        {
            folder.Delete(recursive: true);
        }
    }

    /// <summary>For a report, which a browser shows, and saves under this name.</summary>
    public Reply Named(string kind, string extension) => this with { FileName = NameOf(kind, extension) };

    /// <summary>The caller closes the body afterwards.</summary>
    public Task SendAsync(HttpContext context)
    {
        HttpResponse response = context.Response;
        (response.StatusCode, response.ContentType, response.ContentLength) = (Status, ContentType, Body.Length);
        response.Headers.CacheControl = "no-store";
        response.Headers.XContentTypeOptions = "nosniff";
        response.Headers.ContentSecurityPolicy = Policy;
        if (FileName is not null)
        {
            response.Headers.ContentDisposition = $"{(ContentType == FileType ? "attachment" : "inline")}; filename=\"{FileName}\"";
        }

        return Body.CopyToAsync(response.Body, context.RequestAborted);
    }

    /// <summary>Of the app's name, only what any header and any file system take.</summary>
    private static string NameOf(string kind, string extension)
    {
        string app = string.Concat(AppDomain.CurrentDomain.FriendlyName.Take(60).Select(letter => char.IsAsciiLetterOrDigit(letter) || letter == '.' ? letter : '_'));
        return FormattableString.Invariant($"{kind}-{app}-{Environment.ProcessId}-{DateTime.UtcNow:yyyyMMdd'T'HHmmss}Z.{extension}");
    }
}
