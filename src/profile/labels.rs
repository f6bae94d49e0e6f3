//! The rows of a profile that are no methods. `docs/profiling.md` says what each holds.

pub(crate) const NO_STACK: &str = "[no stack]";
pub(crate) const TRUNCATED: &str = "[truncated stack]";
pub(crate) const BROKEN: &str = "[broken stack]";
pub(crate) const OVERFLOW: &str = "[stacks past the memory budget]";
pub(crate) const GC_THREADS: &str = "[GC threads]";
pub(crate) const JIT_THREADS: &str = "[JIT threads]";
pub(crate) const NATIVE_THREADS: &str = "[native threads]";
pub(crate) const ENDED_THREADS: &str = "[threads that ended]";
pub(crate) const UNSAMPLED: &str = "[CPU with no sample]";
pub(crate) const UNKNOWN: &str = "[unknown method]";
#[cfg(can_fork)]
pub(crate) const STUB: &str = "[runtime stub]";
pub(crate) const EXCLUDED: &str = "[excluded modules]";
pub(crate) const NOT_OWN: &str = "[framework alone]";

/// For a thread with no managed frame. Linux keeps 15 bytes of its name.
pub(crate) fn of_thread(name: &str) -> &'static str {
    match name {
        ".NET Server GC" | ".NET BGC" => GC_THREADS,
        name if name.starts_with(".NET Background") => GC_THREADS,
        name if name.starts_with(".NET Tiered") => JIT_THREADS,
        _ => NATIVE_THREADS,
    }
}

/// For code of which only the file is known.
pub(crate) fn of_file(path: &std::path::Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    format!("[{}]", name.trim_matches(['[', ']']))
}
