using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace Memory.Introspect.Tests;

internal static class TrimmingTests
{
    [Test]
    public static void The_package_calls_nothing_that_trimming_or_aot_breaks_as_it_says()
    {
        Assembly core = typeof(MemoryIntrospector).Assembly;
        Assert.Equal("IsTrimmable IsAotCompatible", string.Join(' ', core.GetCustomAttributes<AssemblyMetadataAttribute>().Select(it => it.Key)));
        Assert.Equal("", RiskyCalls(core));

        // These tests do use the serializer's reflection.
        Assert.Contains("Serialize", RiskyCalls(typeof(TrimmingTests).Assembly));
    }

    private static string RiskyCalls(Assembly assembly)
    {
        using var image = new PEReader(File.OpenRead(assembly.Location));
        MetadataReader metadata = image.GetMetadataReader();
        IEnumerable<MemberInfo> called = metadata.MemberReferences
            .Where(handle => metadata.GetMemberReference(handle).Parent.Kind is HandleKind.TypeReference)
            .Select(handle => assembly.ManifestModule.ResolveMember(MetadataTokens.GetToken(handle))!);
        return string.Join(' ', called.Where(member => member.CustomAttributes.Any(IsRisk)).Select(member => member.Name));
    }

    private static bool IsRisk(CustomAttributeData attribute) =>
        attribute.AttributeType.Name is "RequiresUnreferencedCodeAttribute" or "RequiresDynamicCodeAttribute" or "RequiresAssemblyFilesAttribute";
}
