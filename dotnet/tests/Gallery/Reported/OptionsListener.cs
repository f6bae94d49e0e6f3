using Microsoft.Extensions.Options;

namespace Gallery;

/// <summary>A scoped service listens to a singleton options monitor, and drops the subscription (umbraco/Umbraco-CMS 20709).</summary>
internal sealed class OptionsListener : Case
{
    private static readonly ServiceProvider Services = new ServiceCollection()
        .AddOptions().AddScoped<TaxCalculator>().BuildServiceProvider();

    protected override void Operate(int number)
    {
        using IServiceScope scope = Services.CreateScope();
        IDisposable? subscription = scope.ServiceProvider.GetRequiredService<TaxCalculator>().Listen();
        if (IsFixed)
        {
            subscription?.Dispose();
        }
    }
}

internal sealed class TaxSettings
{
    public int Percent { get; set; }
}

internal sealed class TaxCalculator(IOptionsMonitor<TaxSettings> monitor)
{
    public int Percent { get; private set; } = monitor.CurrentValue.Percent;

    public IDisposable? Listen() => monitor.OnChange(changed => Percent = changed.Percent);
}
