//! Whether a process may start more threads and open more descriptors. Only Linux tells.

use std::fs;

use super::{
    cgroup::Cgroup,
    memory::figure,
    process::{self, Process},
};

/// The limit that leaves it fewer than so many, as a clause.
pub(crate) fn shortage(process: impl Process, threads: u64, descriptors: u64) -> Option<String> {
    let room_for = |what: &str, needed: u64, limit: &str, (used, most): (u64, u64)| {
        let room = most.saturating_sub(used);
        (room < needed).then(|| {
            format!("it needs room for {needed} more {what}, and {limit} of {most} leaves {room}")
        })
    };
    let in_cgroup = |cgroup: &Cgroup| {
        let figures = (cgroup.number("pids.current")?, cgroup.number("pids.max")?);
        room_for("threads", threads, "its cgroup's pids.max", figures)
    };
    let of_user = || {
        let figures = threads_of_user(process, threads)?;
        room_for(
            "threads",
            threads,
            "its user's RLIMIT_NPROC (ulimit -u)",
            figures,
        )
    };
    let of_files = || {
        let figures = descriptors_of(process, descriptors)?;
        room_for(
            "descriptors",
            descriptors,
            "its RLIMIT_NOFILE (ulimit -n)",
            figures,
        )
    };
    let by_trial = || {
        let error = (process.id() == Some(std::process::id()))
            .then(|| try_threads(threads))?
            .err()?;
        Some(format!(
            "it needs room for {threads} more threads, and the system's limit on threads or on \
             address space (ulimit -u, ulimit -v) refused one: {error}"
        ))
    };
    let cgroups = Cgroup::all_of(process, "pids");
    (of_files().or_else(|| cgroups.iter().find_map(in_cgroup)))
        .or_else(of_user)
        .or_else(by_trial)
}

/// Those in use and their limit, unless there is plainly room. Counting them takes a while.
fn descriptors_of(process: impl Process, needed: u64) -> Option<(u64, u64)> {
    let limit = process::soft_limit(process, "Max open files")?;
    let slots = figure(&process::proc_text(process, "status")?, "FDSize:")?;
    (slots + needed > limit).then_some(())?;
    let entries = fs::read_dir(process.proc_path("fd")?).ok()?;
    let numbers = entries.filter_map(|it| it.ok()?.file_name().to_str()?.parse::<u64>().ok());
    Some((numbers.filter(|&it| it < limit).count() as u64, limit))
}

/// As `descriptors_of`. Root has no such limit.
fn threads_of_user(process: impl Process, needed: u64) -> Option<(u64, u64)> {
    fn user_of(process: impl Process) -> Option<u64> {
        figure(&process::proc_text(process, "status")?, "Uid:")
    }
    let user = user_of(process).filter(|&user| user != 0)?;
    let limit = process::soft_limit(process, "Max processes")?;
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    let on_machine: u64 = load.split([' ', '/']).nth(4)?.parse().ok()?;
    (on_machine + needed > limit).then_some(())?;
    let theirs = process::all()
        .into_iter()
        .filter(|&it| user_of(it) == Some(user));
    Some((theirs.filter_map(process::thread_count).sum(), limit))
}

/// Has so many at once. Some limits cannot be read, such as a user's threads in other containers.
#[cfg(target_os = "linux")]
fn try_threads(count: u64) -> std::io::Result<()> {
    use std::{ffi::c_void, ptr, sync::Mutex};

    // A thread of the standard library's allocates, and each would leave the host a malloc arena.
    extern "C" fn pass(gate: *mut c_void) -> *mut c_void {
        // SAFETY: the gate outlives the threads, which are joined below.
        drop(unsafe { &*gate.cast::<Mutex<()>>() }.lock());
        ptr::null_mut()
    }
    let (gate, mut started) = (Mutex::new(()), Vec::with_capacity(count as usize));
    let closed = gate.lock();
    let outcome = (0..count).try_for_each(|_| {
        let mut thread = std::mem::MaybeUninit::uninit();
        let argument = ptr::from_ref(&gate).cast_mut().cast();
        // SAFETY: the call writes `thread` when it succeeds, and `pass` takes such an argument.
        unsafe {
            match libc::pthread_create(thread.as_mut_ptr(), ptr::null(), pass, argument) {
                0 => started.push(thread.assume_init()),
                number => return Err(std::io::Error::from_raw_os_error(number)),
            }
        }
        Ok(())
    });
    drop(closed);
    for thread in started {
        // SAFETY: each was started above, and is joined once.
        unsafe { libc::pthread_join(thread, ptr::null_mut()) };
    }
    outcome
}

#[cfg(not(target_os = "linux"))]
fn try_threads(_: u64) -> std::io::Result<()> {
    Ok(())
}
