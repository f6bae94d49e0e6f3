namespace Memory.Introspect.Tests;

internal static class ProcFs
{
    public static IEnumerable<int> Children(int parent) => Directory.GetDirectories("/proc")
        .Select(folder => int.TryParse(Path.GetFileName(folder), out int id) ? id : 0)
        .Where(id => id != 0 && Status(id, "PPid") == $"PPid:\t{parent}");

    /// <summary>Null once the process has ended.</summary>
    public static string? Status(int id, string field)
    {
        try
        {
            return File.ReadLines($"/proc/{id}/status").FirstOrDefault(line => line.StartsWith(field, StringComparison.Ordinal));
        }
        catch (IOException)
        {
            return null;
        }
    }
}
