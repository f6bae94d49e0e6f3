//! The helper's program and its command line. It is this very program if that can serve, or else
//! the one beside the shared library.

use std::{
    env,
    ffi::{CStr, CString, OsStr, OsString, c_void},
    fmt::Display,
    fs::File,
    io::{self, Read, Seek},
    os::{
        fd::{AsRawFd, FromRawFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use object::{
    LittleEndian as LE, ReadCache,
    elf::FileHeader64,
    read::elf::{FileHeader, ProgramHeader},
};

use crate::{
    budget::Charge,
    error::{Error, ErrorKind, Result},
    image::Install,
};

pub(crate) const HELPER_FILE: &str = "memory-introspect-helper";
const HELPER_FLAG: &str = "--memory-introspect-helper";

static THIS_ONE_SERVES: AtomicBool = AtomicBool::new(false);

/// What a helper is to read.
pub(super) struct Task {
    pub runtime: Install,
    /// The name of the dump that is its standard input. Without one, that is the memory of a frozen copy.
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
        let words = Self::command_line_at(&self.0, runtime);
        let words = loader.map(Into::into).into_iter().chain(words);
        words.chain(dump.map(Into::into)).collect()
    }

    /// For a copy of the program, where another process finds it at `path`.
    pub fn command_line_at(path: &Path, runtime: &Install) -> Vec<OsString> {
        let (folder, base) = (&runtime.folder, runtime.base.to_string());
        vec![path.into(), HELPER_FLAG.into(), folder.into(), base.into()]
    }

    /// A copy in memory, which a process that is given it can run but not change.
    pub fn sealed(&self, charge: &mut Charge) -> Result<File> {
        let failed = |error| self.cannot_start(&error);
        let program = File::open(&self.0).map_err(failed)?;
        let length = loaded_bytes(&program).ok_or_else(|| self.cannot_start(&"it is damaged"))?;
        charge.grow(length)?;
        let make = || {
            let mut copy = file_in_memory()?;
            (&program).rewind()?;
            io::copy(&mut (&program).take(length), &mut copy)?;
            seal(&copy)?;
            Ok(copy)
        };
        make().map_err(failed)
    }

    fn is_executable(&self) -> bool {
        // SAFETY: the path ends in a NUL.
        CString::new(self.0.as_os_str().as_bytes())
            .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
    }

    pub fn cannot_start(&self, why: &dyn Display) -> Error {
        let message = format!(
            "Cannot start {}: {why}. Check that it is from the same package as the native library, \
             that the C library is as new as it needs, and that programs may be started.",
            self.0.display()
        );
        Error::new(ErrorKind::Unsupported, message)
    }
}

fn file_in_memory() -> io::Result<File> {
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name ends in a NUL.
    match unsafe { libc::syscall(libc::SYS_memfd_create, c"mi-helper".as_ptr(), flags) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and so ours.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor as i32) }),
    }
}

fn seal(copy: &File) -> io::Result<()> {
    let add = |against_writes: i32| {
        let seals = against_writes | libc::F_SEAL_GROW | libc::F_SEAL_SHRINK;
        // SAFETY: the call touches no memory.
        match unsafe { libc::fcntl(copy.as_raw_fd(), libc::F_ADD_SEALS, seals) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    // The first is refused while the kernel refers to one of the pages. The second needs Linux 5.1,
    // and is as strong, since nobody has the copy mapped.
    add(libc::F_SEAL_WRITE).or_else(|_| add(libc::F_SEAL_FUTURE_WRITE))
}

/// Symbols come after these.
fn loaded_bytes(program: &File) -> Option<u64> {
    let file = ReadCache::new(program);
    let segments = FileHeader64::<LE>::parse(&file)
        .ok()?
        .program_headers(LE, &file)
        .ok()?;
    segments
        .iter()
        .map(|it| it.p_offset(LE).saturating_add(it.p_filesz(LE)))
        .max()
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

#[cfg(test)]
mod tests {
    use std::{io::Write, os::unix::fs::FileExt};

    use super::*;

    #[test]
    fn a_copy_is_sealed_while_the_kernel_refers_to_one_of_its_pages() {
        let mut copy = file_in_memory().unwrap();
        copy.write_all(&[1; 8192]).unwrap();
        let (_reader, pipe) = io::pipe().unwrap();
        // SAFETY: the offset is a live local. The pipe then refers to the page itself.
        let sent = unsafe { libc::sendfile(pipe.as_raw_fd(), copy.as_raw_fd(), &mut 0, 4096) };
        assert_eq!(sent, 4096);
        seal(&copy).unwrap();
        for refused in [copy.write_all_at(&[2], 0), copy.set_len(1)] {
            assert_eq!(refused.unwrap_err().kind(), io::ErrorKind::PermissionDenied);
        }
    }
}
