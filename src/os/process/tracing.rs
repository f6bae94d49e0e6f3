//! Whether a process may open its own memory.

use std::os::unix::fs::MetadataExt;

use super::{Process, proc_text, user};

/// `CAP_DAC_OVERRIDE` and `CAP_DAC_READ_SEARCH`
const DAC_CAPABILITIES: u64 = 0b110;

fn capabilities(pid: u32) -> Option<u64> {
    let status = proc_text(pid, "status")?;
    let digits = status.lines().find_map(|it| it.strip_prefix("CapEff:"))?;
    u64::from_str_radix(digits.trim(), 16).ok()
}

/// True also where it cannot be told. The files of a process that is not dumpable belong to root.
pub(crate) fn may_open_own_memory(pid: u32) -> bool {
    let owner = pid
        .proc_path("mem")
        .and_then(|path| Some(path.metadata().ok()?.uid()));
    let overrides_modes = capabilities(pid).is_some_and(|all| all & DAC_CAPABILITIES != 0);
    owner.is_none() || owner == user(pid) || overrides_modes
}
