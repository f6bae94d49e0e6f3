using System.Globalization;
using System.Runtime;

namespace Fixture;

/// <summary>Answers each line on standard input with one line. Every scenario has the commands below.</summary>
internal sealed class Commands
{
    private readonly Dictionary<string, Func<string, object>> _handlers = new()
    {
        ["gcs"] = _ => GC.CollectionCount(2),
        ["runtime"] = _ => Environment.Version.Major,
        ["gc-mode"] = _ => GCSettings.IsServerGC ? "server" : "workstation",
    };

    /// <summary>Adds a command, whose handler gets the rest of the line.</summary>
    public Commands On(string name, Func<string, object> handler)
    {
        _handlers.Add(name, handler);
        return this;
    }

    /// <summary>Prints <c>ready</c>, then answers until standard input closes.</summary>
    public void Serve()
    {
        Console.WriteLine("ready");
        while (Console.ReadLine() is { } line)
        {
            string[] words = line.Split(' ', 2);
            object answer = _handlers.TryGetValue(words[0], out Func<string, object>? handler)
                ? handler(words.Length > 1 ? words[1] : "")
                : $"unknown command: {words[0]}";
            Console.WriteLine(Convert.ToString(answer, CultureInfo.InvariantCulture));
        }
    }
}
