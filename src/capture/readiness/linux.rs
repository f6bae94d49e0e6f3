//! All is read from `/proc` and from files, so the answer is the same from inside and outside.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use object::{
    LittleEndian as LE, ReadCache, elf,
    read::elf::{FileHeader, SectionHeader},
};

use super::{Lack, WALK, lack};
use crate::{
    dac::{self, HELPER_FILE},
    image::{DAC_LIBRARY, Install, RUNTIME_LIBRARY},
    os::process::{self, Environment, files, tracing},
};

const OUR_LIBRARY: &str = "libmemory_introspect.so";
/// The runtime finds every profiler through this one export.
const PROFILER_EXPORT: &[u8] = b"DllGetClassObject";
/// The first that lets a profiler attach beside another.
const OLDEST_RUNTIME: u32 = 6;

/// Gives the process's runtime, with its folder as the process names it.
pub(in crate::capture) fn check(pid: u32) -> Result<Install, Lack> {
    if process::proc_id(pid) != Some(pid) {
        let remedy = "Mount a /proc in the namespace.";
        return lack("/proc is not of its PID namespace", remedy);
    }
    check_tracing(pid)?;
    // The runtime itself heeds this only for profilers that load at its start.
    let environment = Environment::of(pid).unwrap_or_default();
    if let Some(variable) = environment.turning_off("EnableDiagnostics_Profiler") {
        let what = format!("{variable}=0 forbids the profiler that a snapshot needs");
        return lack(what, "Restart it without that variable.");
    }
    let libraries = libraries(pid);
    let is_musl = |path: &PathBuf| path.to_string_lossy().contains("/ld-musl-");
    if libraries.iter().any(is_musl) {
        return lack("it runs on musl, where snapshots are untested", WALK);
    }
    let has_dac = |it: &Install| files::reach(pid, &it.folder.join(DAC_LIBRARY)).is_some();
    let Some(runtime) = Install::of_process(pid).filter(has_dac) else {
        return lack(
            format!("it has no {DAC_LIBRARY} beside a loaded {RUNTIME_LIBRARY}"),
            "Publish it as other than a self-contained single file, or restart it if an update \
             has replaced its runtime.",
        );
    };
    if (1..OLDEST_RUNTIME).contains(&runtime.major_version()) {
        return lack(format!("it runs .NET {}", runtime.version), WALK);
    }
    let ours = match pid == std::process::id() {
        true => dac::library_path().and_then(|path| path.canonicalize().ok()),
        false => libraries
            .iter()
            .find(|it| it.ends_with(OUR_LIBRARY))
            .cloned(),
    };
    // The runtime has one flag for all profilers' suspensions. When two overlap, the second cannot
    // be ended.
    let mut others = libraries.iter().filter(|&path| Some(path) != ours.as_ref());
    if let Some(other) = others.find(|path| is_profiler(pid, path) == Some(true)) {
        let what = format!(
            "another profiler is loaded ({}), and two that suspend the runtime can hang it",
            other.display()
        );
        return lack(what, WALK);
    }
    match ours.map(|library| library.with_file_name(HELPER_FILE)) {
        Some(helper) if files::reach(pid, &helper).is_none() => lack(
            format!("{} is missing", helper.display()),
            "Deploy it beside the native library, from the same package.",
        ),
        _ => Ok(runtime),
    }
}

/// Whether it may read its copy's memory. Unlike the rest, this can be told of any user's process.
pub(in crate::capture) fn check_tracing(pid: u32) -> Result<(), Lack> {
    let may_trace = tracing::may_trace_all(pid);
    let scope = tracing::yama_scope();
    if scope >= 3 || scope == 2 && !may_trace {
        let what = format!("Yama (kernel.yama.ptrace_scope = {scope}) forbids it to read its copy");
        return lack(
            what,
            match scope {
                2 => "Give it CAP_SYS_PTRACE, or walk its heap instead.",
                _ => WALK,
            },
        );
    }
    // The memory of such a process belongs to root.
    let is_privileged = may_trace && process::user(pid) == Some(0);
    if !tracing::is_dumpable(pid) && !is_privileged {
        return lack(
            "it is not dumpable, so it may not read its copy",
            "A change of user, a program with capabilities or PR_SET_DUMPABLE does that. Start it \
             without those, or walk its heap instead.",
        );
    }
    Ok(())
}

/// The shared libraries that are still on disk.
fn libraries(pid: u32) -> Vec<PathBuf> {
    let is_library = |path: &PathBuf| {
        let path = path.to_string_lossy();
        path.ends_with(".so") || path.contains(".so.")
    };
    let files = process::mappings(pid).into_iter().map(|it| it.file);
    let mut found: Vec<_> = files.filter(is_library).collect();
    found.dedup();
    found
}

fn is_profiler(pid: u32, library: &Path) -> Option<bool> {
    let file = ReadCache::new(File::open(files::reach(pid, library)?).ok()?);
    let header = elf::FileHeader64::<LE>::parse(&file).ok()?;
    let sections = header.section_headers(LE, &file).ok()?;
    let symbols = sections
        .iter()
        .find(|it| it.sh_type(LE) == elf::SHT_DYNSYM)?;
    let names = sections
        .get(symbols.sh_link(LE) as usize)?
        .data(LE, &file)
        .ok()?;
    Some(
        names
            .split(|&byte| byte == 0)
            .any(|name| name == PROFILER_EXPORT),
    )
}
