using System.Runtime.InteropServices;

namespace Fixture;

/// <summary>The line <c>use</c> fills 10 MB of a thread's stack, 20 MB in small blocks from malloc, and 40 MB in one block.</summary>
[Scenario("native-uses")]
internal static class NativeUsesScenario
{
    public static void Run(Arguments arguments) => new Commands().On("use", _ => Use()).Serve();

    private static string Use()
    {
        var done = new TaskCompletionSource();
        void Work()
        {
            Span<byte> onStack = stackalloc byte[10 << 20];
            onStack.Fill(1);
            foreach (int bytes in Enumerable.Repeat(16 << 10, 1280).Append(40 << 20))
            {
                IntPtr block = Marshal.AllocHGlobal(bytes);
                for (int at = 0; at < bytes; at += 1024)
                {
                    Marshal.WriteByte(block, at, onStack[at % onStack.Length]);
                }
            }

            done.SetResult();
            Thread.Sleep(Timeout.Infinite);
        }

        new Thread(Work, 16 << 20) { IsBackground = true }.Start();
        done.Task.Wait();
        return "done";
    }
}
