//! The helper's program and its command line. It is this very program if that can serve, or else
//! the one beside the shared library.

use std::{
    env,
    ffi::{CStr, CString, OsStr, OsString, c_void},
    fmt::Display,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use crate::{
    error::{Error, ErrorKind, Result},
    image::Install,
};

pub(crate) const HELPER_FILE: &str = "memory-introspect-helper";
const HELPER_FLAG: &str = "--memory-introspect-helper";

static THIS_ONE_SERVES: AtomicBool = AtomicBool::new(false);

/// What a helper is to read.
pub(super) struct Task {
    pub runtime: Install,
    /// Without one, its standard input is the memory of a frozen copy.
    pub dump: Option<PathBuf>,
}

/// `None` unless this process was started as a helper. From now on, it is its own helper's program.
pub(super) fn task_of_this_process() -> Option<Task> {
    THIS_ONE_SERVES.store(true, Ordering::Relaxed);
    let mut words = env::args_os().skip(1);
    words.next().filter(|flag| flag == HELPER_FLAG)?;
    let runtime = Install {
        folder: words.next()?.into(),
        base: words.next()?.to_str()?.parse().ok()?,
        ..Install::default()
    };
    let dump = words.next().map(PathBuf::from);
    Some(Task { runtime, dump })
}

pub(crate) struct HelperProgram(PathBuf);

impl HelperProgram {
    pub fn find() -> Result<Self> {
        if THIS_ONE_SERVES.load(Ordering::Relaxed) {
            // A program that was replaced, or that runs from memory, has no other name.
            let named = env::current_exe().ok().filter(|program| program.is_file());
            return Ok(Self(named.unwrap_or_else(|| "/proc/self/exe".into())));
        }
        let path = library_path()
            .unwrap_or_default()
            .with_file_name(HELPER_FILE);
        if path.is_absolute() && path.is_file() {
            return Ok(Self(path));
        }
        let message = format!(
            "{} is missing. Deploy it beside the native library, from the same package.",
            path.display()
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// The words for a [`Task`].
    pub fn command_line(&self, runtime: &Install, dump: Option<&Path>) -> Vec<OsString> {
        // NuGet and zip files lose the right to execute, which the system's loader does not need.
        let loader = (!self.is_executable()).then(loader_path).flatten();
        let base = runtime.base.to_string();
        let words = [
            &*self.0,
            HELPER_FLAG.as_ref(),
            &runtime.folder,
            base.as_ref(),
        ];
        let words = loader.as_deref().into_iter().chain(words).chain(dump);
        words.map(Into::into).collect()
    }

    fn is_executable(&self) -> bool {
        // SAFETY: the path ends in a NUL.
        CString::new(self.0.as_os_str().as_bytes())
            .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
    }

    pub(super) fn cannot_start(&self, why: &dyn Display) -> Error {
        let message = format!(
            "Cannot start {}: {why}. Check that it is from the same package as the native library, \
             and that this process may start programs.",
            self.0.display()
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}

/// The file that this code was loaded from.
pub(crate) fn library_path() -> Option<PathBuf> {
    file_at(library_path as *const c_void)
}

fn loader_path() -> Option<PathBuf> {
    // SAFETY: the call only reads what the kernel gave the process at its start.
    let base = unsafe { libc::getauxval(libc::AT_BASE) };
    file_at(std::ptr::without_provenance(base as usize))
}

fn file_at(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: `dladdr` does not read through the address, and zeroes are a valid `Dl_info`. A name
    // that it gives ends in a NUL and lives as long as its file is loaded, which ours stay.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        CStr::from_ptr(found.dli_fname)
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}
