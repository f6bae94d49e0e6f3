using System.Security.Claims;
using System.Security.Cryptography;
using System.Text;
using Microsoft.AspNetCore.Authentication;

namespace WebApp;

/// <summary>Stands in for your app's own sign-in: HTTP Basic, for one user. With no password set, nobody gets in.</summary>
internal sealed class OpsPasswordHandler(IConfiguration configuration) : IAuthenticationHandler
{
    private HttpContext _context = null!;

    public Task InitializeAsync(AuthenticationScheme scheme, HttpContext context)
    {
        _context = context;
        return Task.CompletedTask;
    }

    public Task<AuthenticateResult> AuthenticateAsync()
    {
        string? password = configuration["OpsPassword"];
        byte[] expected = Encoding.UTF8.GetBytes($"Basic {Convert.ToBase64String(Encoding.UTF8.GetBytes($"ops:{password}"))}");
        byte[] given = Encoding.UTF8.GetBytes(_context.Request.Headers.Authorization.ToString());
        return Task.FromResult(!string.IsNullOrEmpty(password) && CryptographicOperations.FixedTimeEquals(expected, given)
            ? AuthenticateResult.Success(new(new ClaimsPrincipal(new ClaimsIdentity([new Claim(ClaimTypes.Name, "ops")], "Basic")), "Basic"))
            : AuthenticateResult.NoResult());
    }

    public Task ChallengeAsync(AuthenticationProperties? properties)
    {
        _context.Response.Headers.WWWAuthenticate = "Basic realm=\"ops\"";
        return Results.Unauthorized().ExecuteAsync(_context);
    }

    public Task ForbidAsync(AuthenticationProperties? properties) => Results.StatusCode(StatusCodes.Status403Forbidden).ExecuteAsync(_context);
}
