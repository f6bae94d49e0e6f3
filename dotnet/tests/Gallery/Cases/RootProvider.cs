namespace Gallery;

internal sealed class RootProvider : WebCase
{
    protected override Delegate Handler => (Reports reports) => reports.Export();

    protected override void AddServices(IServiceCollection services) =>
        services.AddSingleton<Reports>().AddTransient<Exporter>();
}

internal sealed class Reports(IServiceProvider root)
{
    public void Export()
    {
        using IServiceScope? scope = Case.IsFixed ? root.CreateScope() : null;
        (scope?.ServiceProvider ?? root).GetRequiredService<Exporter>().Touch();
    }
}

internal sealed class Exporter : Payload, IDisposable
{
    public void Dispose() => Touch();
}
