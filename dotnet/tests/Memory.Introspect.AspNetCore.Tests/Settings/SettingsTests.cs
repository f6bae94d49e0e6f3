using System.Globalization;
using Microsoft.Extensions.Options;

namespace Memory.Introspect.AspNetCore.Tests;

internal static class SettingsTests
{
    private const string Remark = "SettingRemark";

    [Test(AllRuntimes = true)]
    public static void Shares_have_their_plain_meaning()
    {
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.CurrentCulture = new CultureInfo("") { NumberFormat = { NumberDecimalSeparator = "," } };
        (string Setting, string Read)[] cases =
        [
            (":0=50%", "0.5"), (":0=0,5", "0.5"), (":0=62,5 %", "0.625"), (":0= \"0.5\"\r", "0.5"), (":0=.5", "0.5"),
            ("=0.5,0.8", "0.5 0.8"), ("=50%, 80%", "0.5 0.8"), ("=0,5; 0,8", "0.5 0.8"), ("=0,5 0,8", "0.5 0.8"), ("=[0.5, 0.8]", "0.5 0.8"),
        ];
        foreach ((string setting, string read) in cases)
        {
            using var host = new Hosted($"HeapWatcher:LimitShares{setting}");
            Assert.Equal(read, string.Join(' ', host.Heap.LimitShares!.Select(share => share.ToString(CultureInfo.InvariantCulture))), setting);
        }

        using var cpu = new Hosted("CpuWatcher:ThresholdShare=75%");
        Assert.Equal(0.75, cpu.Cpu.ThresholdShare);
    }

    [Test]
    public static void A_share_that_cannot_be_read_is_logged_and_leaves_the_others_or_the_default()
    {
        using (var host = new Hosted("HeapWatcher:LimitShares:0=half", "HeapWatcher:LimitShares:1=150%"))
        {
            Assert.True(host.Heap.LimitShares is null);
            Assert.Contains("HeapWatcher:LimitShares:0 has 'half'", host.Log.Await(Remark));
            Assert.Contains("HeapWatcher:LimitShares:1 has '150%'", host.Log.Await(Remark, 2));
        }

        using var other = new Hosted("HeapWatcher:LimitShares:0=half", "HeapWatcher:LimitShares:1=0.8");
        Assert.Equal(0.8, other.Heap.LimitShares!.Single());
        Assert.Contains("LimitShares", Assert.Throws<OptionsValidationException>(() => _ = new Hosted("HeapWatcher:LimitShares:0=50")).Message);
    }

    [Test(AllRuntimes = true)]
    public static void Durations_have_their_plain_meaning_and_an_ambiguous_one_is_logged()
    {
        (string Text, double Seconds)[] cases =
        [
            ("24:00:00", 86_400), ("48:00:00", 172_800), ("1.00:00:00", 86_400), ("00:05:00", 300), ("00:00:00.25", 0.25), ("0", 0),
            ("90s", 90), ("5 min", 300), ("1h30m", 5400), ("1,5h", 5400), ("2 Days", 172_800), ("250ms", 0.25), ("'5m' ", 300),
        ];
        foreach ((string text, double seconds) in cases)
        {
            // Remarks are logged together, so the one for the unknown key shows that there is no other.
            using var host = new Hosted($"HeapWatcher:Cooldown={text}", "HeapWatcher:Z=1");
            Assert.Equal(seconds, host.Heap.Cooldown.TotalSeconds, text);
            Assert.Contains("HeapWatcher:Z", host.Log.Await(Remark));
        }

        using var heap = new Hosted("HeapWatcher:Cooldown=300");
        Assert.Equal(300, heap.Heap.Cooldown.TotalSeconds);
        Assert.Contains("MemoryIntrospect:HeapWatcher:Cooldown is '300', which was read as 300 seconds", heap.Log.Await(Remark));
        using var cpu = new Hosted("CpuWatcher:Cooldown=5:00");
        Assert.Contains("CpuWatcher:Cooldown is '5:00', which was read as 5 h 0 min", cpu.Log.Await(Remark));
        Assert.Contains("Cooldown", Assert.Throws<InvalidOperationException>(() => _ = new Hosted("HeapWatcher:Cooldown=soon")).Message);
    }

    [Test]
    public static void Sizes_take_units_in_their_values_or_their_keys()
    {
        using var host = new Hosted("HeapWatcher:ThresholdMB=500", "HeapWatcher:GrowthBytes=1,5 GB", "HeapWatcher:DiskQuotaBytes=1,000,000", "HeapWatcher:MemoryBudgetInMB=1GiB");
        Assert.Equal((500L << 20, 1536L << 20, 1_000_000, 1024), (host.Heap.ThresholdBytes, host.Heap.GrowthBytes, host.Heap.DiskQuotaBytes, host.Heap.MemoryBudgetInMB));
        Assert.Contains("ThresholdMB is not known, and was read as ThresholdBytes = 524288000", host.Log.Await(Remark));

        using var both = new Hosted("HeapWatcher:ThresholdMB=500", "HeapWatcher:ThresholdBytes=900000000", "HeapWatcher:GrowthBytes=");
        Assert.Equal((900_000_000L, (long?)null), (both.Heap.ThresholdBytes, both.Heap.GrowthBytes));
        Assert.Contains("ThresholdMB is not known, and is ignored", both.Log.Await(Remark));
    }

    [Test]
    public static void Unknown_keys_and_sections_are_logged_and_the_app_starts()
    {
        using (var host = new Hosted("HeapWatcher:ThresholdMB=-1", "HeapWatcher:IgnoredSuspectIds=0a1b2c3d, 4e5f6a7b"))
        {
            Assert.Contains("The settings are Directory, ThresholdBytes", host.Log.Await(Remark));
            Assert.Equal("0a1b2c3d 4e5f6a7b", string.Join(' ', host.Heap.IgnoredSuspectIds!));
        }

        using var app = DiagApp.Open("--MemoryIntrospect:Endpoint:AllowDumps=true", "--MemoryIntrospect:Endpoints:MaxProfileDuration=20", "--MemoryIntrospect:Endpoints:AllowDumps=no");
        Assert.Contains("read as 20 seconds", app.Log.Await(Remark));
        Assert.Contains("MemoryIntrospect:Endpoint is not known", app.Log.Await(Remark, 2));
    }

    [Test]
    public static void A_folder_that_cannot_be_written_is_logged_at_the_start()
    {
        using var host = new Hosted("HeapWatcher:Directory=/proc/heap", "CpuWatcher:Directory=/proc/self");
        Assert.Contains("/proc/heap", host.Log.Await("CannotWrite"));
        Assert.Contains("write to /proc/self", host.Log.Await("CpuWatcherFailed"));
    }
}
