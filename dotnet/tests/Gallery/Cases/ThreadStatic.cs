namespace Gallery;

internal sealed class ThreadStatic : Case
{
    [ThreadStatic]
    private static List<Draft>? t_drafts;

    protected override void Operate(int number)
    {
        (t_drafts ??= []).Add(new Draft());
        if (IsFixed)
        {
            t_drafts.Clear();
        }
    }
}

internal sealed class Draft : Payload;
