//! What a process's native memory is for, by the shape of its mappings.

use super::{Mapping, Process, parse_mapping};
use crate::os::memory::figure;

/// glibc gives each further arena a reserve of this size, and aligns it so.
const ARENA_BYTES: u64 = 64 << 20;
const LARGEST_GUARD_BYTES: u64 = 64 << 10;

/// Resident bytes. A large block from `malloc` is a mapping like any other, and is in none of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct NativeUses {
    pub stacks: u64,
    pub code: u64,
    pub malloc: u64,
}

impl NativeUses {
    /// `None` where the system does not tell.
    pub fn of(pid: u32) -> Option<Self> {
        let smaps = pid.proc_bytes("smaps").filter(|it| !it.is_empty())?;
        Some(Self::read(&String::from_utf8_lossy(&smaps)))
    }

    fn read(smaps: &str) -> Self {
        let (mut uses, mut guard_end) = (Self::default(), None);
        let (mut mapping, mut resident) = (None::<Mapping>, 0);
        for line in smaps.lines() {
            if let Some(kb) = figure(line, "Rss:") {
                resident = kb << 10;
            } else if let Some((flags, it)) = line.strip_prefix("VmFlags:").zip(mapping.as_ref()) {
                let (name, has) = (it.file.to_string_lossy(), |flag| flags.contains(flag));
                let is_anonymous = name.is_empty();
                if name == "[stack]" || is_anonymous && guard_end == Some(it.start) {
                    uses.stacks += resident;
                } else if name.starts_with("/memfd:doublemapper") || is_anonymous && has(" ex") {
                    uses.code += resident;
                } else if name == "[heap]"
                    || is_anonymous && has(" nr") && it.start % ARENA_BYTES == 0
                {
                    uses.malloc += resident;
                }
                // The runtime leaves its own reserves out of dumps, and an arena's has no swap behind it.
                let is_guard = is_anonymous && it.access == "---p" && !has(" dd") && !has(" nr");
                guard_end =
                    (is_guard && it.bytes <= LARGEST_GUARD_BYTES).then(|| it.start + it.bytes);
            } else if let Some(next) = parse_mapping(line) {
                mapping = Some(next);
            }
        }
        uses
    }
}
