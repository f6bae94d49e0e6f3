// A background service that leaks, and the one call that names the leak in its log.
// Any option can be set from outside: --MemoryIntrospect:HeapWatcher:Directory=/diag
using Memory.Introspect.AspNetCore;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Worker;

HostApplicationBuilder builder = Host.CreateApplicationBuilder(args);
builder.Services.AddHostedService<InvoiceWorker>();

// Low and quick, so that the sample shows a finding within seconds.
builder.Configuration["MemoryIntrospect:HeapWatcher:CheckInterval"] ??= "00:00:00.2";
builder.Services.AddHeapWatcher(options => options.ThresholdBytes ??= 16 << 20);
builder.Build().Run();
