// Prints a line for each public name of the assembly that is named, or with `web` for each route and metric.
using System.Reflection;
using ApiListing;

foreach (string line in args[0] == "web" ? Web.Lines() : Assembly.Load(args[0]).GetExportedTypes().SelectMany(Members.Lines))
{
    Console.WriteLine(line);
}
