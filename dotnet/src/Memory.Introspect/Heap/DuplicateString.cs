using Memory.Introspect.Interop;

namespace Memory.Introspect;

/// <summary>A string of which the heap holds many copies.</summary>
public sealed class DuplicateString
{
    internal DuplicateString(Json row)
    {
        Value = row.Text("value");
        Length = (int)row.Number("length");
        Count = row.Number("count");
        WastedBytes = row.Number("wastedBytes");
        Holder = row.Optional("holder")?.AsText();
    }

    /// <summary>Its first 64 characters.</summary>
    public string Value { get; }

    /// <summary>Its whole length, in characters.</summary>
    public int Length { get; }

    /// <summary>The number of live copies.</summary>
    public long Count { get; }

    /// <summary>The size of all copies but one.</summary>
    public long WastedBytes { get; }

    /// <summary>The field, such as <c>Shop.Order.Currency</c>, or the type of array, that holds most copies. Null if only roots hold them.</summary>
    public string? Holder { get; }
}
