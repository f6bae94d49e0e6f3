namespace Gallery;

internal sealed class GenericStatic : Case
{
    protected override void Operate(int number)
    {
        List<Invoice> all = Registry<Invoice>.All;
        all.Add(new Invoice());
        if (IsFixed && all.Count > Limit)
        {
            all.RemoveAt(0);
        }
    }
}

internal static class Registry<T>
{
    public static readonly List<T> All = [];
}

internal sealed class Invoice : Payload;
