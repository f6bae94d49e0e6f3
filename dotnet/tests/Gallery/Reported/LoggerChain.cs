namespace Gallery;

/// <summary>The EventSource provider links every logger that it makes into a list, and is asked anew for each message (dotnet/runtime 66072).</summary>
internal sealed class LoggerChain : Case
{
    private static readonly ServiceProvider Services = new ServiceCollection()
        .AddLogging(logging => logging.AddEventSourceLogger()).BuildServiceProvider();

    protected override void Operate(int number)
    {
        ILogger logger = IsFixed
            ? Services.GetRequiredService<ILoggerFactory>().CreateLogger("Shop")
            : Services.GetRequiredService<ILoggerProvider>().CreateLogger("Shop");
        logger.Log(LogLevel.Information, default, "Sold", null, (message, _) => message);
    }
}
