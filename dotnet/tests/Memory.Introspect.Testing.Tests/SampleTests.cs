using System.Reflection;

namespace Memory.Introspect.Testing.Tests;

internal static class SampleTests
{
    [Test]
    public static async Task The_bodies_of_the_xunit_sample_pass()
    {
        MethodInfo[] facts = [.. typeof(SampleTests).Assembly.GetTypes().SelectMany(type => type.GetMethods()).Where(method => method.IsDefined(typeof(Xunit.FactAttribute)))];
        Assert.Equal(4, facts.Length);
        foreach (MethodInfo fact in facts)
        {
            await Start(fact);
        }
    }

    private static Task Start(MethodInfo fact) => (Task)fact.Invoke(Activator.CreateInstance(fact.DeclaringType!), null)!;
}
