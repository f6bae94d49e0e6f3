using System.Globalization;
using System.Reflection;

namespace ApiListing;

/// <summary>Spells all that a compiled or a recompiled caller depends on: names, types, defaults and values.</summary>
internal static class Members
{
    private const BindingFlags Declared = BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;

    public static IEnumerable<string> Lines(Type type)
    {
        string kind = type switch
        {
            { IsEnum: true } => "enum",
            { IsValueType: true } => "struct",
            { IsInterface: true } => "interface",
            { IsAbstract: true, IsSealed: true } => "static class",
            { IsAbstract: true } => "abstract class",
            { IsSealed: true } => "sealed class",
            _ => "class",
        };
        string owner = $"{type.DeclaringType?.FullName ?? type.Namespace}.{Name(type)}";
        IEnumerable<Type> bases = type.IsEnum ? [] : type.GetInterfaces().Except(type.BaseType?.GetInterfaces() ?? []).Append(type.BaseType!);
        return bases.Where(other => other is { IsVisible: true } && other != typeof(object) && other != typeof(ValueType))
            .Select(other => $"{owner} : {Name(other)}")
            .Append($"{owner} {kind}")
            .Concat(type.GetMembers(Declared).Select(Line).OfType<string>().Select(member => $"{owner}.{member}"));
    }

    private static string? Line(MemberInfo member) => member switch
    {
        FieldInfo { IsPublic: true, IsLiteral: true } constant => $"{constant.Name} = {Text(constant.GetRawConstantValue())}",
        FieldInfo { IsPublic: true, IsSpecialName: false } field => $"{field.Name} -> {Name(field.FieldType)}",
        MethodBase { IsPublic: false, IsFamily: false, IsFamilyOrAssembly: false } => null,
        ConstructorInfo constructor => $"new({Parameters(constructor)})",
        MethodInfo method => $"{method.Name}{Arguments(method.GetGenericArguments())}({Parameters(method)}) -> {Name(method.ReturnType)}{(method.IsStatic ? " static" : "")}",
        _ => null,
    };

    private static string Parameters(MethodBase method) => string.Join(", ", method.GetParameters().Select(parameter =>
        $"{Name(parameter.ParameterType)} {parameter.Name}{(parameter.HasDefaultValue ? $" = {Text(parameter.DefaultValue)}" : "")}"));

    private static string Name(Type type) => type.Name.Split('`')[0] + Arguments(type.GetGenericArguments());

    private static string Arguments(Type[] types) => types.Length == 0 ? "" : $"<{string.Join(", ", types.Select(Name))}>";

    private static string? Text(object? value) => value is null ? "default" : Convert.ToString(value, CultureInfo.InvariantCulture);
}
