//! Facts about a process. Most come from `/proc`, and are `None` on other systems.

mod environment;
pub(crate) mod files;
mod native;
#[cfg(unix)]
pub(crate) mod sockets;
#[cfg(can_fork)]
pub(crate) mod tracing;
#[cfg(can_fork)]
mod view;

use std::{fs, io, path::PathBuf};

#[cfg(can_fork)]
pub(crate) use self::view::View;
pub(crate) use self::{environment::Environment, native::NativeUses};
use super::memory::figure;
#[cfg(target_os = "macos")]
pub(crate) use super::system::start_ticks;
#[cfg(not(target_os = "linux"))]
pub(crate) use super::system::{
    arguments, child_cpu_ticks, is_alive, resident_and_file_bytes, resident_bytes,
};

/// The process's number in `/proc`. A PID namespace that has not mounted its own `/proc` sees other
/// processes under its ids there, and can find only this one.
pub(crate) fn proc_id(pid: u32) -> Option<u32> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    let own = fs::read_link("/proc/self").ok()?.to_str()?.parse().ok()?;
    match pid == std::process::id() {
        true => Some(own),
        false => (own == std::process::id()).then_some(pid),
    }
}

/// A way to a process's files in `/proc`: its id, or a view that it has lent.
pub(crate) trait Process: Copy {
    fn proc_path(self, file: &str) -> Option<PathBuf>;

    fn proc_bytes(self, file: &str) -> Option<Vec<u8>> {
        fs::read(self.proc_path(file)?).ok()
    }

    /// In our PID namespace.
    fn id(self) -> Option<u32>;
}

impl Process for u32 {
    fn proc_path(self, file: &str) -> Option<PathBuf> {
        Some(format!("/proc/{}/{file}", proc_id(self)?).into())
    }

    fn id(self) -> Option<u32> {
        Some(self)
    }
}

pub(super) fn proc_text(process: impl Process, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&process.proc_bytes(file)?).into_owned())
}

/// Every process in `/proc`.
pub(crate) fn all() -> Vec<u32> {
    if !cfg!(target_os = "linux") {
        return Vec::new();
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let id = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    entries.filter_map(id).collect()
}

/// The numbers on one line of `/proc/PID/status`.
fn status_numbers(pid: u32, key: &str) -> Vec<u32> {
    let status = proc_text(pid, "status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(key));
    let words = line.unwrap_or_default().split_whitespace();
    words.filter_map(|word| word.parse().ok()).collect()
}

/// The id that the process knows itself by, inside its PID namespace.
pub(crate) fn inner_id(pid: u32) -> u32 {
    status_numbers(pid, "NSpid:").pop().unwrap_or(pid)
}

/// The effective user.
#[cfg(unix)]
pub(crate) fn user(pid: u32) -> Option<u32> {
    status_numbers(pid, "Uid:").get(1).copied()
}

/// Whether the system hides the process's files, mappings and environment from us.
pub(crate) fn is_closed_to_us(pid: u32) -> bool {
    let root = pid.proc_path("root").map(fs::read_link);
    matches!(root, Some(Err(error)) if error.kind() == io::ErrorKind::PermissionDenied)
}

/// By a signal or a debugger.
pub(crate) fn is_stopped(pid: u32) -> bool {
    matches!(stat_field(pid, 3).as_deref(), Some("T" | "t"))
}

/// One file of each thread.
fn thread_texts(process: impl Process, file: &str) -> impl Iterator<Item = String> {
    let threads = (process.proc_path("task")).and_then(|folder| fs::read_dir(folder).ok());
    let threads = threads.into_iter().flatten().flatten();
    threads.filter_map(move |thread| fs::read_to_string(thread.path().join(file)).ok())
}

pub(crate) fn has_thread_named(pid: u32, ending: &str) -> bool {
    thread_texts(pid, "comm").any(|name| name.trim_end().ends_with(ending))
}

/// Whether a thread of that `name` has a processor, or waits for one.
#[cfg(can_fork)]
pub(crate) fn runs_thread(process: impl Process, name: &str) -> bool {
    let running = format!("({name}) R ");
    thread_texts(process, "stat").any(|stat| stat.contains(&running))
}

/// The first mapping of the file with that `name`.
pub(crate) fn mapping_of(process: impl Process, name: &str) -> Option<Mapping> {
    (mappings(process).into_iter()).find(|mapping| mapping.file.ends_with(name))
}

/// A field of `/proc/PID/stat`, by its number in proc(5).
fn stat_field(pid: u32, number: usize) -> Option<String> {
    let stat = proc_text(pid, "stat")?;
    // Field 2 is the name, in brackets, and can itself hold spaces and brackets.
    let (_, after_name) = stat.rsplit_once(')')?;
    Some(after_name.split_whitespace().nth(number - 3)?.to_owned())
}

/// A process that has ended but is not yet reaped does not count.
#[cfg(target_os = "linux")]
pub(crate) fn is_alive(pid: u32) -> bool {
    let Ok(signed @ 1..) = libc::pid_t::try_from(pid) else {
        return false;
    };
    // SAFETY: signal 0 sends nothing; the call only asks whether the process exists.
    let exists = unsafe { libc::kill(signed, 0) } == 0
        || io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
    exists && !matches!(stat_field(pid, 3).as_deref(), Some("Z" | "X"))
}

/// When it started, in clock ticks since boot. The runtime puts this in its socket's name.
#[cfg(target_os = "linux")]
pub(crate) fn start_ticks(pid: u32) -> Option<u64> {
    stat_field(pid, 22)?.parse().ok()
}

#[cfg(target_os = "linux")]
pub(crate) fn resident_bytes(process: impl Process) -> Option<u64> {
    status_bytes(process, "VmRSS:")
}

pub(crate) fn status_bytes(process: impl Process, key: &str) -> Option<u64> {
    figure(&proc_text(process, "status")?, key).map(|kb| kb << 10)
}

/// The resident size, and the part of it that is mapped from files, at one moment.
#[cfg(target_os = "linux")]
pub(crate) fn resident_and_file_bytes(pid: u32) -> Option<(u64, u64)> {
    let status = proc_text(pid, "status")?;
    let bytes = |key| figure(&status, key).map(|kb| kb << 10);
    Some((bytes("VmRSS:")?, bytes("RssFile:")?))
}

/// What is backed by no file, so that the system cannot drop it.
pub(crate) fn anonymous_bytes(pid: u32) -> Option<u64> {
    let status = proc_text(pid, "status")?;
    Some((figure(&status, "RssAnon:")? + figure(&status, "VmSwap:").unwrap_or(0)) << 10)
}

/// By its name in `/proc/PID/limits`. `None` where it is unlimited.
pub(super) fn soft_limit(process: impl Process, name: &str) -> Option<u64> {
    let limits = proc_text(process, "limits")?;
    let figures = limits.lines().find_map(|line| line.strip_prefix(name))?;
    figures.split_whitespace().next()?.parse().ok()
}

pub(crate) fn thread_count(pid: u32) -> Option<u64> {
    figure(&proc_text(pid, "status")?, "Threads:")
}

#[cfg(target_os = "linux")]
pub(crate) fn arguments(pid: u32) -> Option<Vec<String>> {
    let text = proc_text(pid, "cmdline")?;
    Some(text.split_terminator('\0').map(str::to_owned).collect())
}

/// A range of a process's address space.
#[derive(Clone)]
pub(crate) struct Mapping {
    pub start: u64,
    pub bytes: u64,
    /// As in `rw-p`.
    pub access: String,
    /// Of its start, in the file.
    #[cfg_attr(not(can_fork), expect(dead_code))]
    pub offset: u64,
    /// As the process names it. Empty for anonymous memory.
    pub file: PathBuf,
}

/// Empty where they cannot be read.
pub(crate) fn mappings(process: impl Process) -> Vec<Mapping> {
    parse_mappings(&proc_text(process, "maps").unwrap_or_default())
}

pub(crate) fn parse_mappings(maps: &str) -> Vec<Mapping> {
    maps.lines().filter_map(parse_mapping).collect()
}

fn parse_mapping(line: &str) -> Option<Mapping> {
    let mut fields = line.splitn(6, ' ');
    let (start, end) = fields.next()?.split_once('-')?;
    let address = |digits| u64::from_str_radix(digits, 16).ok();
    Some(Mapping {
        start: address(start)?,
        bytes: address(end)?.checked_sub(address(start)?)?,
        access: fields.next()?.to_owned(),
        offset: address(fields.next()?)?,
        file: fields.nth(2).unwrap_or_default().trim_start().into(),
    })
}

#[cfg(target_os = "linux")]
pub(crate) fn children_named(parent: u32, name: &str) -> impl Iterator<Item = u32> {
    (all().into_iter())
        .filter(move |&pid| stat_field(pid, 4) == Some(parent.to_string()))
        .filter(move |&pid| proc_text(pid, "comm").is_some_and(|own| own.trim_end() == name))
}

/// The CPU time of `parent`'s running children of that `name`, in clock ticks.
#[cfg(target_os = "linux")]
pub(crate) fn child_cpu_ticks(parent: u32, name: &str) -> u64 {
    let number = |pid, field| stat_field(pid, field)?.parse::<u64>().ok();
    children_named(parent, name)
        .filter_map(|pid| Some(number(pid, 14)? + number(pid, 15)?))
        .sum()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_system_gives_our_own_program_and_size() {
        let (pid, program) = (std::process::id(), std::env::current_exe().unwrap());
        assert!(is_alive(pid));
        let named = PathBuf::from(&arguments(pid).unwrap()[0]);
        assert_eq!(named.file_name(), program.file_name());
        assert!((1 << 20..1 << 36).contains(&resident_bytes(pid).unwrap()));
        let (resident, files) = resident_and_file_bytes(pid).unwrap();
        assert!((1 << 20..1 << 36).contains(&resident) && files < resident);
    }

    /// The child is this program, with only this test, which there works until its input closes.
    #[test]
    fn a_childs_work_is_seen() {
        const CHILD: &str = "MEMORY_INTROSPECT_TEST_CHILD";
        if std::env::var_os(CHILD).is_some() {
            let reader = std::thread::spawn(|| io::stdin().lines().count());
            while !reader.is_finished() {}
            return;
        }
        let program = std::env::current_exe().unwrap();
        let mut child = Command::new(&program);
        child.arg("a_childs_work_is_seen").env(CHILD, "1");
        let mut child = child
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let name = program.file_stem().unwrap().to_str().unwrap();
        // Unix keeps only so much of a name.
        let name = if cfg!(unix) { &name[..15] } else { name };
        let has_worked = (0..6000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            child_cpu_ticks(std::process::id(), name) > 0
        });
        assert_eq!(child_cpu_ticks(std::process::id(), "createdump"), 0);
        assert!(child.wait().unwrap().success() && has_worked);
    }

    #[test]
    fn a_process_that_has_ended_is_not_alive_even_before_it_is_reaped() {
        let mut lister = Command::new(std::env::current_exe().unwrap());
        let mut child = lister.arg("--list").stdout(Stdio::null()).spawn().unwrap();
        let has_ended = (0..3000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            !is_alive(child.id())
        });
        child.wait().unwrap();
        assert!(has_ended);
    }
}
