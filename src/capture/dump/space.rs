//! Whether a dump will fit. One that does not fills the disk, or on a tmpfs the target's memory.

use std::path::Path;

use super::staging::Staging;
use crate::{
    budget::MB,
    error::{Error, ErrorKind, Result},
    ipc::DumpType,
    os::{memory, process, volume::Volume},
};

/// About the size of a small app's Mini dump: stacks and the runtime's own structures.
const BASE_BYTES: u64 = 8 * MB;

/// Passes where the system gives no figures.
pub(super) fn check(pid: u32, dump_type: DumpType, staging: &Staging) -> Result<()> {
    let needed = estimate(pid, dump_type);
    check_folder(
        pid,
        needed,
        staging.folder(),
        "a folder on a disk with room",
    )?;
    if staging.is_copied() {
        let advice = "a folder that the process mounts too, so that its temp directory is not used";
        check_folder(pid, needed, staging.written_folder(), advice)?;
    }
    Ok(())
}

fn check_folder(pid: u32, needed: u64, folder: &Path, better: &str) -> Result<()> {
    let Some(volume) = Volume::of(folder) else {
        return Ok(());
    };
    let refuse = |kind, shortage: String| {
        let message = format!(
            "The dump needs about {} MB, but {} {shortage}. Choose {better}, or a smaller type \
             of dump. SkipSpaceCheck (--skip-space-check) tries it anyway.",
            needed.div_ceil(MB),
            folder.display()
        );
        Err(Error::new(kind, message))
    };
    if needed > volume.free {
        return refuse(ErrorKind::Io, format!("has {} MB free", volume.free / MB));
    }
    // createdump is the target's child, so its pages count against the target's limit.
    match volume.is_in_memory.then(|| memory::headroom(pid)) {
        Some(left) if needed > left => {
            let left = left / MB;
            let shortage = format!("is held in memory, of which the process has {left} MB left");
            refuse(ErrorKind::OverBudget, shortage)
        }
        _ => Ok(()),
    }
}

/// createdump writes mappings out whole, their untouched pages too.
fn estimate(pid: u32, dump_type: DumpType) -> u64 {
    let mapped = |access: &str| {
        let mappings = process::mappings(pid).into_iter();
        let wanted = mappings.filter(|mapping| mapping.access.starts_with(access));
        wanted.map(|mapping| mapping.bytes).sum()
    };
    let memory: u64 = match dump_type {
        DumpType::Full => mapped("r"),
        DumpType::Heap => mapped("rw"),
        DumpType::Mini | DumpType::Triage => 0,
    };
    memory + BASE_BYTES
}
