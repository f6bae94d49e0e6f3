// Just enough of xUnit's names to compile the sample.
namespace Xunit;

[AttributeUsage(AttributeTargets.Method)]
internal sealed class FactAttribute : Attribute;

[AttributeUsage(AttributeTargets.Class)]
internal sealed class CollectionAttribute(string name) : Attribute
{
    public string Name => name;
}

[AttributeUsage(AttributeTargets.Class)]
internal sealed class CollectionDefinitionAttribute(string name) : Attribute
{
    public string Name => name;

    public bool DisableParallelization { get; set; }
}
