//! What decides whether one process may read another's memory.

use std::{fs, os::unix::fs::MetadataExt};

use super::{is_closed_to_us, proc_path, proc_text, user};

const CAP_SYS_PTRACE: u64 = 1 << 19;

/// 0 without Yama.
pub(crate) fn yama_scope() -> u32 {
    let text = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    text.trim().parse().unwrap_or(0)
}

pub(crate) fn may_trace_all(pid: u32) -> bool {
    capabilities(pid).is_some_and(|all| all & CAP_SYS_PTRACE != 0)
}

fn capabilities(pid: u32) -> Option<u64> {
    let status = proc_text(pid, "status")?;
    let digits = status.lines().find_map(|it| it.strip_prefix("CapEff:"))?;
    u64::from_str_radix(digits.trim(), 16).ok()
}

/// True also where it cannot be told.
pub(crate) fn is_dumpable(pid: u32) -> bool {
    let own = std::process::id();
    if pid == own {
        // SAFETY: the call takes nothing and cannot fail.
        return unsafe { libc::prctl(libc::PR_GET_DUMPABLE) } == 1;
    }
    // The files of a process that is not belong to root. One of root's is closed to its equals.
    let owner = proc_path(pid, "status").and_then(|path| Some(path.metadata().ok()?.uid()));
    let is_equal = user(pid) == user(own) && capabilities(pid) == capabilities(own);
    owner == user(pid) && !(is_equal && is_closed_to_us(pid))
}
