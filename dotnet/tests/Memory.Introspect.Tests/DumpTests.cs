using System.Text;
using System.Text.Json;

namespace Memory.Introspect.Tests;

internal static class DumpTests
{
    private static readonly int Pid = Environment.ProcessId;

    [Test(AllRuntimes = true)]
    public static async Task A_process_writes_each_type_of_dump_of_itself()
    {
        using var folder = new TempFolder();
        string marker = Guid.NewGuid().ToString();
        string[] onTheHeap = [marker + marker];
        var introspector = MemoryIntrospector.Create();
        foreach (Dumper.CollectionType type in Enum.GetValues<Dumper.CollectionType>())
        {
            DumpResult result = await introspector.DumpAsync(Pid, folder["self"], type);
            Assert.True(result.Success, result.Exception);
            Assert.Equal((0, folder["self"], new FileInfo(result.Path).Length), ((int)result, result.Path, result.Bytes));
            Assert.True(result.Pause > TimeSpan.Zero && result.CrashReportPath is null);
            bool hasHeap = type is Dumper.CollectionType.Full or Dumper.CollectionType.Heap;
            Assert.True(hasHeap == (result.Bytes > 30_000_000), $"{type}: {result.Bytes}");
            Assert.True(type is not Dumper.CollectionType.Heap || Holds(result.Path, onTheHeap[0]));
            File.Delete(result.Path);
            Assert.Equal(0, Directory.GetFileSystemEntries(folder.Root).Length);
        }
    }

    [Test]
    public static async Task A_relative_path_starts_at_the_callers_folder_and_the_crash_report_follows_it()
    {
        using var target = new FixtureProcess("heap");
        using var folder = new TempFolder();
        Environment.CurrentDirectory = folder.Root;
        DumpResult result = await MemoryIntrospector.Create().DumpAsync(target.Id, "a %p é.dmp", Dumper.CollectionType.Mini, new DumpOptions { CrashReport = true });
        Assert.True(result.Success && File.Exists(folder["a %p é.dmp"]), result.Exception);
        Assert.Equal(folder["a %p é.dmp.crashreport.json"], result.CrashReportPath);
        using JsonDocument report = JsonDocument.Parse(File.ReadAllBytes(result.CrashReportPath!));
        Assert.True(report.RootElement.GetProperty("payload").GetProperty("threads").GetArrayLength() > 1);
    }

    [Test]
    public static async Task A_failed_or_cancelled_dump_is_a_result_and_only_misuse_throws()
    {
        using var folder = new TempFolder();
        var introspector = MemoryIntrospector.Create();
        DumpResult failed = await introspector.DumpAsync(Pid, folder["absent/core"], Dumper.CollectionType.Mini);
        Assert.Equal((-1, MemoryIntrospectionErrorKind.Io, TimeSpan.Zero), ((int)failed, failed.Exception?.Kind, failed.Pause));
        DumpResult cancelled = await introspector.DumpAsync(Pid, folder["core"], Dumper.CollectionType.Mini, new CancellationToken(canceled: true));
        Assert.True(cancelled.Cancelled && cancelled == -1 && !File.Exists(cancelled.Path));

        Assert.Throws<ArgumentOutOfRangeException>(() => introspector.DumpAsync(0, folder["core"], Dumper.CollectionType.Mini));
        Assert.Throws<ArgumentOutOfRangeException>(() => introspector.DumpAsync(Pid, folder["core"], (Dumper.CollectionType)4));
        Assert.Throws<ArgumentException>(() => introspector.DumpAsync(Pid, "", Dumper.CollectionType.Mini));
    }

    /// <summary>Reads in pieces, since a whole dump in memory would swell the next one.</summary>
    private static bool Holds(string path, string text)
    {
        byte[] wanted = Encoding.Unicode.GetBytes(text), piece = new byte[1 << 16];
        using var file = File.OpenHandle(path);
        for (long at = 0; RandomAccess.Read(file, piece, at) is > 0 and int count; at += piece.Length - wanted.Length)
        {
            if (piece.AsSpan(0, count).IndexOf(wanted) >= 0)
            {
                return true;
            }
        }

        return false;
    }
}
