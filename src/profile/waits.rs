//! Framework methods whose samples do not mean what they seem to.

/// The leaves of threads that wait. They are a hint: with CPU readings, a thread that does burn
/// CPU in one is still charged for it.
const BLOCKING: &[&str] = &[
    "System.Threading.Thread.Sleep",
    "System.Threading.Thread.Join",
    "System.Threading.Thread.Yield",
    "System.Threading.Thread.<Sleep",
    "System.Threading.Thread.UninterruptibleSleep",
    "System.Threading.Monitor.Wait",
    "System.Threading.Monitor.ObjWait",
    "System.Threading.Monitor.Enter_Slowpath",
    "System.Threading.Monitor.TryEnter_Slowpath",
    "System.Threading.Monitor.ReliableEnter",
    "System.Threading.WaitHandle.",
    "System.Threading.LowLevelMonitor.Wait",
    "System.Threading.LowLevelLifoSemaphore.WaitForSignal",
    "System.Threading.LowLevelLifoSemaphore.WaitNative",
    "System.Threading.LowLevelLifoSemaphore.WaitCore",
    "System.Threading.PortableThreadPool+IOCompletionPoller.Poll",
    "System.GC.RunFinalizers",
    "System.GC.WaitForPendingFinalizers",
    "Interop+Sys.WaitForSocketEvents",
    "Interop+Sys.Poll",
    "Interop+Sys.ReadStdin",
    "Interop+Sys.LowLevelMonitor_",
];

pub(super) fn is_blocking(method: &str) -> bool {
    BLOCKING.iter().any(|start| method.starts_with(start))
}

/// For the caller of a leaf that has no name. A semaphore spins by itself, and calls only to block.
pub(super) fn calls_blocking(method: &str) -> bool {
    is_blocking(method) || method.starts_with("System.Threading.LowLevelLifoSemaphore.Wait")
}

/// A thread that is asked to stop for a sample runs this. The time is its caller's.
pub(super) fn is_safe_point(method: &str) -> bool {
    let helper = method.strip_prefix("System.Threading.Thread.");
    helper.is_some_and(|name| name.starts_with("PollGC") || name.starts_with("<PollGC>"))
}

/// Where a thread looks by itself whether it is asked to stop: reading the clock does.
pub(super) fn is_poll(method: &str) -> bool {
    is_safe_point(method) || method.starts_with("System.Diagnostics.Stopwatch.")
}
