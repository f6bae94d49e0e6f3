using Microsoft.Extensions.Hosting;

namespace Worker;

internal sealed record Invoice(byte[] Document);

/// <summary>Sends invoices, and forgets to forget them.</summary>
internal sealed class InvoiceWorker : BackgroundService
{
    /// <summary>Keeps a sample that is left running from filling the machine.</summary>
    private const int MostInvoices = 50_000;

    private static readonly List<Invoice> SentInvoices = [];

    protected override async Task ExecuteAsync(CancellationToken stoppingToken)
    {
        using var timer = new PeriodicTimer(TimeSpan.FromMilliseconds(20));
        while (SentInvoices.Count < MostInvoices && await timer.WaitForNextTickAsync(stoppingToken))
        {
            SentInvoices.AddRange(Enumerable.Range(0, 200).Select(_ => new Invoice(new byte[2000])));
        }
    }
}
