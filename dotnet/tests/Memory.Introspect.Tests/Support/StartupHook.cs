/// <summary>What a runtime calls when it is given this assembly as a startup hook. The name and the lack of a namespace are its rule.</summary>
internal static class StartupHook
{
    public static void Initialize() => Console.WriteLine("hooked");
}
