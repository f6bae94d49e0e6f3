//! The temporary name that the target writes to, and the move to the name that the caller gave.

use std::{
    fs::{self, File, OpenOptions},
    hash::{BuildHasher, RandomState},
    io,
    path::{self, Path, PathBuf},
};

use super::core_file;
use crate::{
    context::Context,
    error::{Error, ErrorKind, Result, Warning},
    os::OutputFile,
};

/// createdump adds this to the dump's name.
const CRASH_REPORT_EXTENSION: &str = "crashreport.json";

pub(crate) struct WrittenDump {
    pub path: PathBuf,
    pub bytes: u64,
    pub crash_report: Option<PathBuf>,
}

/// Dropping it removes whatever the target wrote under the temporary name.
pub(super) struct Staging {
    /// As the caller named it, made absolute.
    path: PathBuf,
    /// Where `path` leads, if it is a link.
    destination: PathBuf,
    /// Not created here: the target may run as another user, who could not open our file.
    temporary: String,
}

impl Staging {
    /// Refuses a path that cannot be written, before the target is paused for nothing.
    pub fn beside(path: &Path) -> Result<Self> {
        let failed = |error: io::Error| Error::file("write", path, &error);
        let path = path::absolute(path).map_err(failed)?;
        if path.to_string_lossy().ends_with(path::is_separator) {
            return Err(failed(io::ErrorKind::IsADirectory.into()));
        }
        let destination = match fs::canonicalize(&path) {
            Ok(existing) => existing,
            Err(error) if error.kind() == io::ErrorKind::NotFound => path.clone(),
            Err(error) => return Err(failed(error)),
        };
        drop(OutputFile::create(&path)?);
        // Random, so that nobody else who writes to the folder can lay a link there first.
        let name = format!(".introspect-{:016x}.tmp", RandomState::new().hash_one(()));
        let temporary = destination.with_file_name(name).into_os_string();
        let (Some(_), Ok(temporary)) = (path.to_str(), temporary.into_string()) else {
            return Err(Error::invalid_argument(format!(
                "{} is not valid Unicode, so the runtime cannot be told it. Choose another folder.",
                destination.display()
            )));
        };
        Ok(Self {
            path,
            destination,
            temporary,
        })
    }

    pub fn temporary(&self) -> &str {
        &self.temporary
    }

    pub fn folder(&self) -> &Path {
        self.destination.parent().unwrap_or(&self.destination)
    }

    /// `None` until the target has created the file.
    pub fn size(&self) -> Option<u64> {
        Some(fs::metadata(&self.temporary).ok()?.len())
    }

    fn temporary_report(&self) -> PathBuf {
        Path::new(&self.temporary).with_added_extension(CRASH_REPORT_EXTENSION)
    }

    pub fn commit(self, wants_report: bool, context: &Context) -> Result<WrittenDump> {
        let failed = |error: io::Error| Error::file("write", &self.path, &error);
        let file = match open_private(self.temporary.as_ref()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(self.missing()),
            opened => opened.map_err(failed)?,
        };
        let bytes = file.metadata().map_err(failed)?.len();
        if bytes == 0 || (cfg!(target_os = "linux") && !core_file::is_whole(&file, bytes)) {
            let message = format!(
                "The runtime reported success, but its {bytes} bytes are not a whole dump. Check \
                 the free space in {}, and try again.",
                self.folder().display()
            );
            return Err(Error::new(ErrorKind::InvalidFile, message));
        }
        replace(&file, self.temporary.as_ref(), &self.destination).map_err(failed)?;
        context.advance(0, bytes);
        Ok(WrittenDump {
            path: self.path.clone(),
            bytes,
            crash_report: wants_report.then(|| self.commit_report(context)).flatten(),
        })
    }

    /// The dump is worth having without its report.
    fn commit_report(&self, context: &Context) -> Option<PathBuf> {
        let from = self.temporary_report();
        let to = self.path.with_added_extension(CRASH_REPORT_EXTENSION);
        let Err(error) = open_private(&from).and_then(|file| replace(&file, &from, &to)) else {
            return Some(to);
        };
        let message = match error.kind() {
            io::ErrorKind::NotFound => "The runtime wrote no crash report. That takes .NET 6 or \
                                        later, on Linux or macOS."
                .to_owned(),
            _ => Error::file("write", &to, &error).to_string(),
        };
        context.warn(Warning::new("noCrashReport", message));
        None
    }

    fn missing(&self) -> Error {
        let message = format!(
            "The runtime reported success, but there is no file. If the process is in another \
             container, the dump is there, as {}. Choose a folder that both sides mount at the \
             same path.",
            self.temporary
        );
        Error::new(ErrorKind::Io, message)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary);
        let _ = fs::remove_file(self.temporary_report());
    }
}

/// Opens what the target wrote, and closes it to other users: it holds the target's secrets.
#[cfg(unix)]
fn open_private(path: &Path) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(flags)
        .open(path)?;
    // Some volumes have no modes, and their mount decides who may read.
    let _ = file.set_permissions(fs::Permissions::from_mode(0o600));
    Ok(file)
}

/// Windows flushes only a file that is open for writing.
#[cfg(not(unix))]
fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open(path)
}

fn replace(file: &File, from: &Path, to: &Path) -> io::Result<()> {
    // A crash must not trade a whole old file for an empty new one.
    if to.exists() {
        file.sync_data()?;
    }
    fs::rename(from, to)
}
