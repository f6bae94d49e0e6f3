// A shop with a leak. Run it with `--OpsPassword=...`, request /orders/1 a few hundred times,
// then open /diag and sign in as "ops".
using Memory.Introspect.AspNetCore;
using WebApp;

var builder = WebApplication.CreateBuilder(args);
builder.Services.AddHeapWatcher();
builder.Services.AddCpuWatcher();
builder.Services.AddHealthChecks().AddMemoryIntrospect();
builder.Services.AddAuthenticationCore(o => o.AddScheme<OpsPasswordHandler>("Basic", null));
builder.Services.AddAuthorizationBuilder().AddPolicy("ops", policy => policy.RequireUserName("ops"));

var app = builder.Build();
app.MapMemoryIntrospect("/diag").RequireAuthorization("ops");
app.MapHealthChecks("/health");
app.MapGet("/orders/{id:int}", (int id) =>
{
    Receipt.Issued.Enqueue(new Receipt(id, new byte[50_000]));
    return $"Order {id}";
});
app.Run();
