using System.Globalization;
using System.Text.Json;
using Memory.Introspect.Interop;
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

    /// <summary>
    /// The only async method of a request, and it throws nothing. A task that fails takes memory to say so,
    /// and where there is none the process ends.
    /// </summary>
    public static async Task ServeAsync(HttpContext context, Func<IQueryCollection, PlannedCapture> plan)
    {
        Reply? reply = null;
        try
        {
            try
            {
                HttpRequest request = context.Request;
                reply = Refusal(request);
                if (reply is null && (request.ContentLength > 0 || await request.Body.ReadAsync(new byte[1], context.RequestAborted) > 0))
                {
                    reply = Reply.Error(StatusCodes.Status413PayloadTooLarge, "invalidArgument", "Send no body. Parameters go in the query.");
                }

                if (reply is null)
                {
                    // The work blocks, so it gets a thread outside the pool.
                    PlannedCapture capture = plan(request.Query);
                    reply = await Task.Factory.StartNew(() => RunInTurn(context, capture), CancellationToken.None, TaskCreationOptions.LongRunning, TaskScheduler.Default);
                }
            }
            catch (BadHttpRequestException error)
            {
                reply = Reply.Error(error.StatusCode, "invalidArgument", error.Message);
            }

            await (reply?.SendAsync(context) ?? Abandon(context));
        }
        catch (Exception)
        {
            await Abandon(context);
        }
        finally
        {
            reply?.Body.Dispose();
        }
    }

    /// <summary>For a request that cannot even be answered with an error.</summary>
    private static Task Abandon(HttpContext context)
    {
        try
        {
            if (context.Response.HasStarted)
            {
                context.Abort();
            }
            else
            {
                (context.Response.StatusCode, context.Response.ContentLength) = (StatusCodes.Status503ServiceUnavailable, 0);
            }
        }
        catch (Exception)
        {
            // The server finds the connection broken.
        }

        return Task.CompletedTask;
    }

    private static Reply? Refusal(HttpRequest request)
    {
        // A form cannot send the header. A script can where the app's CORS policy is lax, hence the other checks.
        if (!request.Headers.ContainsKey(Header))
        {
            return Reply.Error(StatusCodes.Status403Forbidden, "forbidden", $"Send the header {Header}: 1.");
        }

        return IsFromAnotherSite(request)
            ? Reply.Error(StatusCodes.Status403Forbidden, "forbidden", "A page of another origin cannot start a capture. Behind a proxy, pass the original Host on.")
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

    /// <summary>Null where not even an error could be written. It throws nothing.</summary>
    private static Reply? RunInTurn(HttpContext context, PlannedCapture capture)
    {
        long now = Environment.TickCount64;
        long until = Interlocked.CompareExchange(ref _busyUntil, now + (1000L * capture.Seconds), 0);
        try
        {
            Scarcity.RequireMemory();
            if (until == 0)
            {
                return Run(context, capture);
            }

            context.Response.Headers.RetryAfter = Math.Max(1, (until - now + 999) / 1000).ToString(CultureInfo.InvariantCulture);
            return Reply.Error(StatusCodes.Status429TooManyRequests, "busy", "Another capture is running. Try again when it has ended.");
        }
        catch (Exception)
        {
            return null;
        }
        finally
        {
            // Before the reply is sent, so that a client's next request never finds its own turn still held.
            if (until == 0)
            {
                Volatile.Write(ref _busyUntil, 0);
            }
        }
    }

    private static Reply Run(HttpContext context, PlannedCapture capture)
    {
        ILogger logger = context.RequestServices.GetRequiredService<ILoggerFactory>().CreateLogger(typeof(CaptureEndpoint));
        CancellationToken stopping = context.RequestServices.GetRequiredService<IHostApplicationLifetime>().ApplicationStopping;
        using var cancellation = CancellationTokenSource.CreateLinkedTokenSource(context.RequestAborted, stopping);
        LogStarted(logger, capture.Kind, context.User.Identity?.Name ?? "an unnamed user");
        try
        {
            cancellation.Token.ThrowIfCancellationRequested();
            return capture.Run(cancellation.Token);
        }
        catch (OperationCanceledException)
        {
            LogCancelled(logger, capture.Kind);
            return Reply.Error(StatusCodes.Status503ServiceUnavailable, "cancelled", "The capture was cancelled, since the app is stopping or the request was dropped.");
        }
        catch (Exception error)
        {
            Scarcity.RequireMemory();
            LogFailed(logger, capture.Kind, error.Message);
            MemoryIntrospectionErrorKind kind = error switch
            {
                MemoryIntrospectionException ours => ours.Kind,
                IOException or UnauthorizedAccessException => MemoryIntrospectionErrorKind.Io,
                OutOfMemoryException => MemoryIntrospectionErrorKind.OverBudget,
                _ => MemoryIntrospectionErrorKind.Internal,
            };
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
