using System.Text.Encodings.Web;
using System.Text.Json;
using Memory.Introspect.Interop;

namespace Memory.Introspect.Tests;

internal static class JsonTests
{
    private static readonly JsonSerializerOptions LittleEscaping = new() { Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping };

    [Test]
    public static void What_another_writer_wrote_is_read_back_whatever_its_strings_hold()
    {
        string[] parts = ["\"", "\\", "{", "}", "[", "]", ",", ":", "\n", "\t", "\u0001", "é", "日", "😀", "null", " ", "u0041"];
        var random = new Random(1);
        for (int round = 0; round < 500; round++)
        {
            string[] texts = [.. Enumerable.Range(0, random.Next(4)).Select(_ => string.Concat(Enumerable.Range(0, random.Next(6)).Select(_ => parts[random.Next(parts.Length)])))];
            var written = new
            {
                inner = new { texts, number = 1, empty = new { } },
                texts,
                none = (string?)null,
                names = texts.Distinct().ToDictionary(text => text, text => text),
                numbers = random.NextDouble() * 1e-9,
                number = random.NextInt64(long.MinValue, long.MaxValue),
                flag = round % 2 == 0,
            };
            var json = new Json(JsonSerializer.SerializeToUtf8Bytes(written, round % 2 == 0 ? LittleEscaping : null));
            Assert.True(texts.SequenceEqual(json.Texts("texts")));
            Assert.True(json.Field("names").Fields().Select(field => field.Name + field.Value.AsText()).SequenceEqual(written.names.Keys.Select(text => text + text)));
            Assert.Equal((written.number, written.numbers, written.flag), (json.Number("number"), json.Field("numbers").AsDouble(), json.Field("flag").AsBoolean()));
            Assert.True(json.Optional("none") is null && json.Optional("empty") is null && json.Field("inner").Field("empty").Optional("any") is null);
        }
    }
}
