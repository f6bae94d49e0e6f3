using System.Reflection;
using Memory.Introspect.Tests;

// Each test runs in a process of its own, since most of them inspect or strain that process.
const int Skipped = 77;

var tests = typeof(TestAttribute).Assembly.GetTypes()
    .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
    .Where(method => method.IsDefined(typeof(TestAttribute)))
    .ToDictionary(method => $"{method.DeclaringType!.Name}.{method.Name}");

if (args is ["--list"])
{
    foreach ((string name, MethodInfo method) in tests.OrderBy(test => test.Key, StringComparer.Ordinal))
    {
        TestAttribute test = method.GetCustomAttribute<TestAttribute>()!;
        Console.WriteLine($"{name}\t{(test.AllRuntimes ? "all" : "latest")}\t{test.Environment}".TrimEnd('\t'));
    }

    return 0;
}

if (args is not ["--run", string wanted] || !tests.TryGetValue(wanted, out MethodInfo? chosen))
{
    Console.Error.WriteLine("Usage: --list | --run NAME, with a name from the list");
    return 2;
}

// A hang is a failure too. This is a thread, since some tests starve the pool that timers need.
new Thread(() =>
{
    Thread.Sleep(TimeSpan.FromMinutes(5));
    Console.Error.WriteLine($"{wanted} did not end.");
    Environment.Exit(1);
})
{ IsBackground = true }.Start();

try
{
    (chosen.Invoke(null, BindingFlags.DoNotWrapExceptions, null, null, null) as Task)?.GetAwaiter().GetResult();
    return 0;
}
catch (SkipException skip)
{
    Console.Error.WriteLine($"skipped: {skip.Message}");
    return Skipped;
}
catch (Exception failure)
{
    Console.Error.WriteLine(failure);
    return 1;
}
