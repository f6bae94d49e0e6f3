namespace Memory.Introspect.Testing.Tests;

/// <summary>Release 0.1.0 printed these ids. It made them partly of the delegate and of its own objects above that.</summary>
internal static class ReleasedIdTests
{
    [Test]
    public static void Ids_of_what_an_operation_holds_directly_are_still_ignored()
    {
        Check("4a3cdbd7", options => new Journal().Link(options));
        Check("36c29af8", options => new Journal().LinkInTask(options));
        Check("6622c6a2", options => new Journal().Enlarge(options));
        Check("d70d2927", options => new Journal().EnlargeInTask(options));
    }

    private static void Check(string id, Func<GrowthCheckOptions, Task> check)
    {
        check(new GrowthCheckOptions().Ignore(id, "Accepted")).GetAwaiter().GetResult();
        Assert.Contains("Journal", Verdict.Leak(options => check(options.Ignore("00000000", "Another"))));
    }

    private sealed class Page(Page? previous)
    {
        public Page? Previous => previous;
    }

    private sealed class Journal
    {
        private Page? _last;
        private byte[] _text = [];

        public Task Link(GrowthCheckOptions options) => LeakAssert.NoGrowthAsync(() => _last = new Page(_last), options);

        public Task LinkInTask(GrowthCheckOptions options) => LeakAssert.NoGrowthAsync(() => Task.FromResult(_last = new Page(_last)), options);

        public Task Enlarge(GrowthCheckOptions options) => LeakAssert.NoGrowthAsync(() => _text = new byte[_text.Length + 2000], options);

        public Task EnlargeInTask(GrowthCheckOptions options) => LeakAssert.NoGrowthAsync(() => Task.FromResult(_text = new byte[_text.Length + 2000]), options);
    }
}
