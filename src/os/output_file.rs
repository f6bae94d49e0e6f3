//! A file that appears whole or not at all.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use crate::error::{Error, Result};

/// Written beside its target and renamed on `commit`. Dropping it first leaves nothing behind.
pub(crate) struct OutputFile {
    file: File,
    temporary: PathBuf,
    target: PathBuf,
}

impl OutputFile {
    pub fn create(path: &Path) -> Result<Self> {
        // Following a link keeps the link, where a rename would replace it.
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let failed = |error: io::Error| Error::file("write", path, &error);
        match fs::metadata(&target) {
            Ok(existing) if existing.is_dir() => Err(failed(io::ErrorKind::IsADirectory.into())),
            Ok(existing) if !existing.is_file() => {
                Err(failed(io::Error::other("it is not a regular file")))
            }
            _ => {
                let (file, temporary) = create_beside(&target).map_err(failed)?;
                Ok(Self {
                    file,
                    temporary,
                    target,
                })
            }
        }
    }

    pub fn write_at(&mut self, position: u64, bytes: &[u8]) -> Result<()> {
        (self.file.seek(SeekFrom::Start(position)))
            .and_then(|_| self.file.write_all(bytes))
            .map_err(|error| self.failed(&error))
    }

    pub fn truncate(&mut self, length: u64) -> Result<()> {
        (self.file.set_len(length)).map_err(|error| self.failed(&error))
    }

    /// What has been written so far, to check before it is committed.
    pub fn read_back(&self) -> Result<File> {
        File::open(&self.temporary).map_err(|error| Error::file("read", &self.target, &error))
    }

    pub fn commit(self) -> Result<()> {
        // A crash must not trade a whole old file for an empty new one. A first save risks nothing.
        if self.target.exists() {
            self.file.sync_data().map_err(|error| self.failed(&error))?;
        }
        fs::rename(&self.temporary, &self.target).map_err(|error| self.failed(&error))
    }

    fn failed(&self, error: &io::Error) -> Error {
        Error::file("write", &self.target, error)
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        // After `commit` there is nothing by this name.
        let _ = fs::remove_file(&self.temporary);
    }
}

fn create_beside(target: &Path) -> io::Result<(File, PathBuf)> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    // What we write can hold the target's secrets.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let name = format!(".introspect-{}-{serial}.tmp", std::process::id());
        let path = target.with_file_name(name);
        match options.open(&path) {
            // Containers that share a volume also share process ids.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            opened => return Ok((opened?, path)),
        }
    }
}
