//! Whether a dump will fit. One that does not fills the disk, or the target's memory: createdump is
//! the target's child, so what it takes or writes to a tmpfs counts against the target's limit.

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
/// createdump's record of a thread, and the page tables of its stack.
const THREAD_BYTES: u64 = 20 << 10;
const ANYWAY: &str = "SkipSpaceCheck (--skip-space-check) tries it anyway.";

/// Passes where the system gives no figures.
pub(super) fn check(pid: u32, runtime: u32, dump_type: DumpType, staging: &Staging) -> Result<()> {
    let (own, left) = (
        createdump_bytes(pid, runtime, dump_type),
        memory::headroom(pid),
    );
    if own > left {
        let message = format!(
            "No dump was taken, since that could get process {pid} killed: it has {} MB left, and \
             createdump needs about {} MB there. Capture earlier, or raise the limit. {ANYWAY}",
            left / MB,
            own.div_ceil(MB),
        );
        return Err(Error::new(ErrorKind::OverBudget, message));
    }
    let (needed, left) = (estimate(pid, dump_type), left - own);
    check_folder(
        needed,
        left,
        staging.folder(),
        "a folder on a disk with room",
    )?;
    if staging.is_copied() {
        let advice = "a folder that the process mounts too, so that its temp directory is not used";
        check_folder(needed, left, staging.written_folder(), advice)?;
    }
    Ok(())
}

fn check_folder(needed: u64, memory_left: u64, folder: &Path, better: &str) -> Result<()> {
    let Some(volume) = Volume::of(folder) else {
        return Ok(());
    };
    let refuse = |kind, shortage: String| {
        let message = format!(
            "The dump needs about {} MB, but {} {shortage}. Choose {better}, or a smaller type \
             of dump. {ANYWAY}",
            needed.div_ceil(MB),
            folder.display()
        );
        Err(Error::new(kind, message))
    };
    if needed > volume.free {
        return refuse(ErrorKind::Io, format!("has {} MB free", volume.free / MB));
    }
    if volume.is_in_memory && needed > memory_left {
        let left = memory_left / MB;
        let shortage = format!("is held in memory, of which the dump would have {left} MB left");
        return refuse(ErrorKind::OverBudget, shortage);
    }
    Ok(())
}

/// It grows with the assemblies that are loaded, and not with the heap. These figures lie above
/// what it took for small apps, PowerShell and the F# compiler.
fn createdump_bytes(pid: u32, runtime: u32, dump_type: DumpType) -> u64 {
    let assemblies = process::mappings(pid).into_iter().filter(|mapping| {
        mapping.access.starts_with('r') && mapping.file.extension().is_some_and(|it| it == "dll")
    });
    let assemblies: u64 = assemblies.map(|mapping| mapping.bytes).sum();
    let threads = THREAD_BYTES * process::thread_count(pid).unwrap_or(0);
    threads
        + match dump_type {
            DumpType::Full => 10 * MB + assemblies / 8,
            // It also visits every type and method.
            DumpType::Heap if runtime < 8 => 28 * MB + assemblies / 2,
            _ => 16 * MB + assemblies / 4,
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
