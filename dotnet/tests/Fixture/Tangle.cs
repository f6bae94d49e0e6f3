namespace Fixture;

/// <summary>A heap like a compiler's: small objects of several classes, with three references each, to near and far ones.</summary>
internal static class Tangle
{
    private const int Lists = 12;

    public static List<object>[] Build(int objects)
    {
        var random = new Random(1);
        var knots = new Knot[objects];
        List<object>[] lists = [.. Enumerable.Range(0, Lists).Select(_ => new List<object>())];
        for (int i = 0; i < objects; i++)
        {
            knots[i] = random.Next(4) switch { 0 => new Knot<byte>(), 1 => new Knot<int>(), 2 => new Knot<long>(), _ => new Knot<char>() };
        }

        for (int i = 0; i < objects; i++)
        {
            (knots[i].Next, knots[i].Near, knots[i].Far) = (knots[(i + 1) % objects], knots[Math.Max(0, i - random.Next(1000))], knots[random.Next(objects)]);
            if (i % 100 == 0)
            {
                lists[random.Next(Lists)].Add(knots[i]);
            }
        }

        return lists;
    }

    private abstract class Knot
    {
        public Knot? Next { get; set; }

        public Knot? Near { get; set; }

        public Knot? Far { get; set; }
    }

    private sealed class Knot<T> : Knot;
}
