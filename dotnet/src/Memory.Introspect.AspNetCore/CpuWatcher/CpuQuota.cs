using System.Globalization;

namespace Memory.Introspect.AspNetCore;

/// <summary>Reads the cgroup's CPU quota. <see cref="Environment.ProcessorCount"/> rounds it up, so half a core at full use would never look busy.</summary>
internal static class CpuQuota
{
    /// <summary>The tightest quota, in cores, of this process's group and those above it; infinity if there is none.</summary>
    public static double Cores(string membershipFile = "/proc/self/cgroup", string mount = "/sys/fs/cgroup")
    {
        double cores = double.PositiveInfinity;
        foreach (string line in Read(membershipFile).Split('\n'))
        {
            if (line.Split(':', 3) is not [_, var controllers, var path] || !(controllers is "" || controllers.Split(',').Contains("cpu")))
            {
                continue;
            }

            // A container may see its own group at the mount's top, under none of these names.
            for (string? group = path; group is not null; group = Path.GetDirectoryName(group))
            {
                string quotaAndPeriod = controllers is ""
                    ? Read($"{mount}{group}/cpu.max")
                    : $"{Read($"{mount}/cpu{group}/cpu.cfs_quota_us")} {Read($"{mount}/cpu{group}/cpu.cfs_period_us")}";
                if (quotaAndPeriod.Split(' ') is [var quota, var period] && Positive(quota) / Positive(period) is { } share)
                {
                    cores = Math.Min(cores, share);
                }
            }
        }

        return cores;
    }

    private static double? Positive(string text) => long.TryParse(text, CultureInfo.InvariantCulture, out long number) && number > 0 ? number : null;

    private static string Read(string path)
    {
        try
        {
            return File.Exists(path) ? File.ReadAllText(path).Trim() : "";
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            return "";
        }
    }
}
