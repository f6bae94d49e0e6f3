//! Whether a snapshot of a process can be taken. A snapshot and `doctor` ask the same questions.

use std::{fmt, path::Path};

use super::{Patient, unavailable};
use crate::{
    dac::HELPER_FILE,
    error::Error,
    image::{DAC_LIBRARY, Install, RUNTIME_LIBRARY, arch::ARCH},
    os::process::{self, Process, files, tracing},
};

const WALK: &str = "Walk its heap instead.";
const OUR_LIBRARY: &str = "libmemory_introspect.so";
/// The first that lets a profiler attach beside another.
const OLDEST_RUNTIME: u32 = 6;
const PROFILER_SLOTS: usize = 32;

/// What stands in the way.
pub struct Lack {
    /// Without a capital or a full stop.
    pub what: String,
    pub remedy: &'static str,
}

impl Lack {
    fn new(what: impl fmt::Display, remedy: &'static str) -> Self {
        let what = what.to_string();
        Self { what, remedy }
    }

    pub(super) fn forbidden(variable: &str) -> Self {
        let what = format!("{variable}=0 forbids the profiler that a snapshot needs");
        Self::new(what, "Restart it without that variable.")
    }

    pub(super) fn no_slot() -> Self {
        let what = format!("all {PROFILER_SLOTS} of its runtime's slots for profilers are taken");
        Self::new(what, WALK)
    }

    pub(super) fn folder(folder: &Path, fault: impl fmt::Display) -> Self {
        let what = format!(
            "the agent needs the folder of its socket, {}, which {fault}",
            folder.display()
        );
        Self::new(
            what,
            "Restart it with another TMPDIR, or walk its heap instead.",
        )
    }

    pub(super) fn not_dumpable() -> Self {
        Self::new(
            "it is not dumpable, so its copy may not open its own memory",
            "A change of user, a program with capabilities or PR_SET_DUMPABLE does that. Start it \
             without those, or walk its heap instead.",
        )
    }
}

impl From<Lack> for Error {
    fn from(Lack { what, remedy }: Lack) -> Self {
        unavailable(format_args!("{what}. {remedy}"))
    }
}

/// What can be told before anything is put into the process.
pub fn check(patient: &Patient) -> Result<(), Lack> {
    let Patient {
        info, environment, ..
    } = patient;
    if info.major_version() < OLDEST_RUNTIME {
        return Err(Lack::new("its runtime is older than .NET 6", WALK));
    }
    if info.operating_system != "Linux" || !info.architecture.eq_ignore_ascii_case(ARCH.name) {
        let (system, theirs) = (&info.operating_system, &info.architecture);
        let what = format!(
            "it runs on {system} {theirs}, and this program on Linux {}",
            ARCH.name
        );
        return Err(Lack::new(
            what,
            "Use a build for its platform, or walk its heap instead.",
        ));
    }
    // A distribution's own build may have an identifier that does not say.
    if info.runtime_identifier.starts_with("linux-") {
        check_libc(info.runtime_identifier.contains("musl"))?;
    }
    // The runtime itself heeds this only for profilers that load at its start.
    if let Some(variable) = environment.turning_off("EnableDiagnostics_Profiler") {
        return Err(Lack::forbidden(&variable));
    }
    if environment.notification_profilers() >= PROFILER_SLOTS {
        return Err(Lack::no_slot());
    }
    let Some(pid) = patient.peer.endpoint.pid else {
        return Ok(());
    };
    if !tracing::may_open_own_memory(pid) {
        return Err(Lack::not_dumpable());
    }
    let is_mounted = |option| files::is_mounted(pid, &patient.folder, option);
    match files::why_unwritable(pid, &patient.folder).filter(|_| !process::is_closed_to_us(pid)) {
        Some(fault) => Err(Lack::folder(&patient.folder, fault)),
        None if is_mounted("ro") => Err(Lack::folder(&patient.folder, "is read-only")),
        // This process has the agent in its library.
        None if is_mounted("noexec") && !patient.is_this_process() => {
            Err(Lack::folder(&patient.folder, "is mounted noexec"))
        }
        None => Ok(()),
    }
}

/// The helper is our program, and runs on the target's C library.
fn check_libc(has_musl: bool) -> Result<(), Lack> {
    let [theirs, ours] =
        [has_musl, cfg!(target_env = "musl")].map(|it| if it { "musl" } else { "glibc" });
    match theirs == ours {
        true => Ok(()),
        false => Err(Lack::new(
            format_args!("it runs on {theirs}, and this program on {ours}"),
            "Use a build for its platform, or walk its heap instead.",
        )),
    }
}

/// With its folder as the process names it.
pub fn runtime_of(process: impl Process) -> Result<Install, Lack> {
    let is_musl = |it: &process::Mapping| it.file.to_string_lossy().contains("/ld-musl-");
    check_libc(process::mappings(process).iter().any(is_musl))?;
    let has_dac = |it: &Install| files::reach(process, &it.folder.join(DAC_LIBRARY)).is_some();
    Install::of_process(process).filter(has_dac).ok_or_else(|| {
        Lack::new(
            format_args!("it has no {DAC_LIBRARY} beside a loaded {RUNTIME_LIBRARY}"),
            "Publish it as other than a self-contained single file, or restart it if an update has \
             replaced its runtime.",
        )
    })
}

/// An app with our package takes its own snapshots with the helper that came with that.
pub fn check_own_helper(pid: u32) -> Result<(), Lack> {
    let helper =
        process::mapping_of(pid, OUR_LIBRARY).map(|it| it.file.with_file_name(HELPER_FILE));
    match helper.filter(|helper| files::reach(pid, helper).is_none()) {
        Some(helper) => Err(Lack::new(
            format_args!("{} is missing", helper.display()),
            "Deploy it beside the native library, from the same package.",
        )),
        None => Ok(()),
    }
}
