//! The temporary name that the target writes to, and the move to the name that the caller gave.
//!
//! A target that cannot see the caller's folder writes to its temp directory, and we copy from there.

use std::{
    fs::{self, File, OpenOptions},
    hash::{BuildHasher, RandomState},
    io::{self, Read, Seek},
    path::{self, Path, PathBuf},
};

use crate::{
    context::Context,
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    image::is_whole_core,
    os::{
        OutputFile,
        process::{Environment, files},
    },
};

/// createdump adds this to the dump's name.
const CRASH_REPORT_EXTENSION: &str = "crashreport.json";
const COPY_BYTES: usize = 1 << 20;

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
    /// Our path to the temporary file.
    written: PathBuf,
}

impl Staging {
    /// Refuses a path that cannot be written, before the target is paused for nothing.
    pub fn new(path: &Path, pid: Option<u32>) -> Result<Self> {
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
        let folder = destination.parent().unwrap_or(&destination);
        let (theirs, ours) = match pid {
            Some(pid) => meeting_place(pid, folder)?,
            None => (folder.to_owned(), folder.to_owned()),
        };
        let (temporary, written) = (theirs.join(&name).into_os_string(), ours.join(name));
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
            written,
        })
    }

    pub fn temporary(&self) -> &str {
        &self.temporary
    }

    pub fn folder(&self) -> &Path {
        self.destination.parent().unwrap_or(&self.destination)
    }

    pub fn written_folder(&self) -> &Path {
        self.written.parent().unwrap_or(&self.written)
    }

    pub fn is_copied(&self) -> bool {
        self.written_folder() != self.folder()
    }

    /// `None` until the target has created the file.
    pub fn size(&self) -> Option<u64> {
        Some(fs::metadata(&self.written).ok()?.len())
    }

    fn temporary_report(&self) -> PathBuf {
        self.written.with_added_extension(CRASH_REPORT_EXTENSION)
    }

    pub fn commit(self, wants_report: bool, context: &Context) -> Result<WrittenDump> {
        let failed = |error: io::Error| Error::file("write", &self.path, &error);
        let file = match open_private(&self.written) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(self.missing()),
            opened => opened.map_err(failed)?,
        };
        let bytes = file.metadata().map_err(failed)?.len();
        if bytes == 0 || (cfg!(target_os = "linux") && !is_whole_core(&file, bytes)) {
            let message = format!(
                "The runtime reported success, but its {bytes} bytes are not a whole dump. Check \
                 the free space in {}, and try again.",
                self.written_folder().display()
            );
            return Err(Error::new(ErrorKind::InvalidFile, message));
        }
        self.deliver(file, &self.written, &self.destination, context)?;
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
        let message = match open_private(&from).map(|file| self.deliver(file, &from, &to, context))
        {
            Ok(Ok(())) => return Some(to),
            Ok(Err(error)) => error.to_string(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                "The runtime wrote no crash report. That takes .NET 6 or later, on Linux or macOS."
                    .to_owned()
            }
            Err(error) => Error::file("write", &to, &error).to_string(),
        };
        context.warn(Warning::new(WarningKind::NoCrashReport, message));
        None
    }

    fn deliver(&self, mut file: File, from: &Path, to: &Path, context: &Context) -> Result<()> {
        if !self.is_copied() {
            return replace(&file, from, to).map_err(|error| Error::file("write", to, &error));
        }
        let unreadable = |error: io::Error| Error::file("read", from, &error);
        let (mut copy, mut buffer) = (OutputFile::create(to)?, vec![0; COPY_BYTES]);
        file.rewind().map_err(unreadable)?;
        let mut position = 0;
        while let count @ 1.. = file.read(&mut buffer).map_err(unreadable)? {
            context.cancel.check()?;
            copy.write_at(position, &buffer[..count])?;
            position += count as u64;
        }
        copy.commit()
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
        let _ = fs::remove_file(&self.written);
        let _ = fs::remove_file(self.temporary_report());
    }
}

/// A folder that both sides can use, as the target names it and as we do.
fn meeting_place(pid: u32, folder: &Path) -> Result<(PathBuf, PathBuf)> {
    if let Some(theirs) = files::their_name_for(pid, folder) {
        return Ok((theirs, folder.to_owned()));
    }
    let temp = Environment::of(pid).unwrap_or_default().temp_folder();
    let ours = files::reach(pid, &temp).ok_or_else(|| {
        let message = format!(
            "Process {pid} cannot see {}, and has no temp directory to write the dump to. Choose a \
             folder that it mounts too.",
            folder.display()
        );
        Error::new(ErrorKind::Io, message)
    })?;
    Ok((temp, ours))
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
