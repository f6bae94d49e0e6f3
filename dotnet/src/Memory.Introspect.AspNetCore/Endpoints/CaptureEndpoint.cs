using System.Globalization;
using System.Text.Json;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Memory.Introspect.AspNetCore;

/// <summary>A capture whose parameters are valid. <paramref name="Seconds"/> is about how long it takes.</summary>
internal sealed record PlannedCapture(string Kind, int Seconds, Func<CancellationToken, Reply> Run);

/// <summary>What every capture route does: checks the request, takes the one turn, and maps failures to statuses.</summary>
internal static partial class CaptureEndpoint
{
    private const string Header = "X-Memory-Introspect";

    /// <summary>The tick count at which the running capture should end, or zero. Static, since all routes capture one process.</summary>
    private static long _busyUntil;

    public static async Task ServeAsync(HttpContext context, Func<IQueryCollection, PlannedCapture> plan)
    {
        Reply reply;
        try
        {
            reply = await RefusalAsync(context.Request) ?? await RunInTurnAsync(context, plan(context.Request.Query));
        }
        catch (BadHttpRequestException error)
        {
            reply = Reply.Error(error.StatusCode, "invalidArgument", error.Message);
        }

        await reply.SendAsync(context);
    }

    private static async Task<Reply?> RefusalAsync(HttpRequest request)
    {
        // A form cannot send the header. A script can where the app's CORS policy is lax, hence the other checks.
        if (!request.Headers.ContainsKey(Header))
        {
            return Reply.Error(StatusCodes.Status403Forbidden, "forbidden", $"Send the header {Header}: 1.");
        }

        if (IsFromAnotherSite(request))
        {
            return Reply.Error(StatusCodes.Status403Forbidden, "forbidden", "A page of another origin cannot start a capture. Behind a proxy, pass the original Host on.");
        }

        return request.ContentLength > 0 || await request.Body.ReadAsync(new byte[1], request.HttpContext.RequestAborted) > 0
            ? Reply.Error(StatusCodes.Status413PayloadTooLarge, "invalidArgument", "Send no body. Parameters go in the query.")
            : null;
    }

    private static bool IsFromAnotherSite(HttpRequest request)
    {
        // Either scheme, since TLS often ends at a proxy.
        bool isOurs = (string?)request.Headers.Origin is not { } origin
            || origin.Equals($"https://{request.Host}", StringComparison.OrdinalIgnoreCase)
            || origin.Equals($"http://{request.Host}", StringComparison.OrdinalIgnoreCase);
        return !isOurs || (string?)request.Headers["Sec-Fetch-Site"] is not (null or "same-origin" or "none");
    }

    private static async Task<Reply> RunInTurnAsync(HttpContext context, PlannedCapture capture)
    {
        long now = Environment.TickCount64;
        if (Interlocked.CompareExchange(ref _busyUntil, now + (1000L * capture.Seconds), 0) is not 0 and long until)
        {
            context.Response.Headers.RetryAfter = Math.Max(1, (until - now + 999) / 1000).ToString(CultureInfo.InvariantCulture);
            return Reply.Error(StatusCodes.Status429TooManyRequests, "busy", "Another capture is running. Try again when it has ended.");
        }

        try
        {
            return await RunAsync(context, capture);
        }
        finally
        {
            // Before the reply is sent, so that a client's next request never finds its own turn still held.
            Volatile.Write(ref _busyUntil, 0);
        }
    }

    private static async Task<Reply> RunAsync(HttpContext context, PlannedCapture capture)
    {
        ILogger logger = context.RequestServices.GetRequiredService<ILoggerFactory>().CreateLogger(typeof(CaptureEndpoint));
        CancellationToken stopping = context.RequestServices.GetRequiredService<IHostApplicationLifetime>().ApplicationStopping;
        using var cancellation = CancellationTokenSource.CreateLinkedTokenSource(context.RequestAborted, stopping);
        LogStarted(logger, capture.Kind, context.User.Identity?.Name ?? "an unnamed user");
        try
        {
            // The work blocks, so it gets a thread outside the pool.
            return await Task.Factory.StartNew(() => capture.Run(cancellation.Token), cancellation.Token, TaskCreationOptions.LongRunning, TaskScheduler.Default);
        }
        catch (OperationCanceledException)
        {
            LogCancelled(logger, capture.Kind);
            return Reply.Error(StatusCodes.Status503ServiceUnavailable, "cancelled", "The capture was cancelled, since the app is stopping or the request was dropped.");
        }
        catch (Exception error) when (error is MemoryIntrospectionException or IOException or UnauthorizedAccessException)
        {
            LogFailed(logger, capture.Kind, error.Message);
            MemoryIntrospectionErrorKind kind = (error as MemoryIntrospectionException)?.Kind ?? MemoryIntrospectionErrorKind.Io;
            bool mayPass = kind is MemoryIntrospectionErrorKind.OverBudget or MemoryIntrospectionErrorKind.EventsLost or MemoryIntrospectionErrorKind.Timeout;
            return Reply.Error(mayPass ? StatusCodes.Status503ServiceUnavailable : StatusCodes.Status500InternalServerError, JsonNamingPolicy.CamelCase.ConvertName(kind.ToString()), error.Message);
        }
    }

    [LoggerMessage(1, LogLevel.Information, "Starting a {Kind} capture for {User}.", EventName = "CaptureStarted")]
    private static partial void LogStarted(ILogger logger, string kind, string user);

    [LoggerMessage(2, LogLevel.Information, "The {Kind} capture was cancelled.", EventName = "CaptureCancelled")]
    private static partial void LogCancelled(ILogger logger, string kind);

    [LoggerMessage(3, LogLevel.Error, "The {Kind} capture failed: {Reason}", EventName = "CaptureFailed")]
    private static partial void LogFailed(ILogger logger, string kind, string reason);
}
