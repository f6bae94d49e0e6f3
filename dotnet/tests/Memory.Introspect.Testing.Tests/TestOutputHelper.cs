using System.Text;

namespace Xunit.Sdk;

/// <summary>Keeps a test's output as xUnit's class of this name does.</summary>
internal sealed class TestOutputHelper
{
    private readonly StringBuilder _buffer = new();

    public void WriteLine(string line) => _buffer.AppendLine(line);
}
