using System.Reflection;

namespace Memory.Introspect.Testing.Tests;

internal static class SampleTests
{
    [Test]
    public static async Task The_bodies_of_the_xunit_sample_pass()
    {
        MethodInfo[] facts = [.. typeof(SampleTests).Assembly.GetTypes().SelectMany(type => type.GetMethods()).Where(method => method.IsDefined(typeof(Xunit.FactAttribute)))];
        Assert.Equal(6, facts.Length);
        foreach (MethodInfo fact in facts)
        {
            await Start(fact);
        }
    }

    private static Task Start(MethodInfo fact) => fact.Invoke(Activator.CreateInstance(fact.DeclaringType!), null) as Task ?? Task.CompletedTask;
}
