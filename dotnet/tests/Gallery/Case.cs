namespace Gallery;

/// <summary>A program that leaks with each operation, unless it runs as its fixed twin.</summary>
internal abstract class Case
{
    /// <summary>How many entries a fixed cache keeps.</summary>
    protected const int Limit = 50;

    public static bool IsFixed { get; set; }

    public virtual int OperationsInALoad => 300;

    public virtual void Start()
    {
    }

    public virtual void Load(int first, int count)
    {
        for (int number = first; number < first + count; number++)
        {
            Operate(number);
        }
    }

    protected abstract void Operate(int number);
}

/// <summary>Gives a leaked object some weight.</summary>
internal abstract class Payload
{
    public const int Bytes = 3000;

    public byte[] Data { get; } = new byte[Bytes];

    public void Touch() => Data[0]++;

    public static string Text(int number) => $"{number}".PadRight(Bytes / 2, '.');
}
