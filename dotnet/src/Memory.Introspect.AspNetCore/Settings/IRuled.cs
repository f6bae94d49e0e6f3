namespace Memory.Introspect.AspNetCore;

/// <summary>Options that know their ranges.</summary>
internal interface IRuled
{
    IEnumerable<(bool Holds, string Rule)> Rules();

    string[] Problems(string section) => [.. Rules().Where(rule => !rule.Holds).Select(rule => $"{section}:{rule.Rule}.")];

    static (bool, string) OfSampler(CpuSampler sampler) => (Enum.IsDefined(sampler), "Sampler must be Runtime or Timer");

    static (bool, string)[] OfHeapCaptures(HeapCaptureMode mode, int? budgetInMB) =>
    [
        (Enum.IsDefined(mode), "HeapCapture must be Walk, Snapshot or Auto"),
        (budgetInMB is null or > 0, "MemoryBudgetInMB must be above zero"),
    ];
}
