namespace Fixture;

/// <summary>Marks a class with a method <c>public static void Run(Arguments)</c> as a scenario.</summary>
[AttributeUsage(AttributeTargets.Class)]
internal sealed class ScenarioAttribute(string name) : Attribute
{
    public string Name { get; } = name;
}
