//! The file that a walk is streamed to.

use std::{
    fs::File,
    path::{self, Path},
};

use crate::{
    budget::MB,
    error::{Error, ErrorKind, Result},
    os::{OutputFile, volume::Volume},
};

/// Kept back from the runtime's buffer, for reading the stream.
const READING_BYTES: u64 = 2 * MB;

pub(super) struct WalkFile {
    file: OutputFile,
    length: u64,
    max_bytes: u64,
    is_in_memory: bool,
    /// A failure waits for the end of the walk, so that the sessions are stopped in order.
    outcome: Result<()>,
}

impl WalkFile {
    pub fn create(path: &Path, max_bytes: Option<u64>) -> Result<Self> {
        let whole_path = path::absolute(path).ok();
        let volume = whole_path.and_then(|path| Volume::of(path.parent()?));
        Ok(Self {
            file: OutputFile::create(path)?,
            length: 0,
            max_bytes: max_bytes.unwrap_or(u64::MAX),
            is_in_memory: volume.is_some_and(|volume| volume.is_in_memory),
            outcome: Ok(()),
        })
    }

    /// Returns the runtime buffer's part of the budget: nearly all, unless the file is memory too.
    pub fn share_budget(&mut self, budget: u64) -> u64 {
        if !self.is_in_memory {
            return budget.saturating_sub(READING_BYTES);
        }
        self.max_bytes = self.max_bytes.min(budget / 2);
        budget / 2
    }

    pub fn restart(&mut self) -> Result<()> {
        self.outcome.clone()?;
        self.length = 0;
        self.file.truncate(0)
    }

    pub fn append(&mut self, bytes: &[u8]) {
        let position = self.length;
        self.length += bytes.len() as u64;
        if self.outcome.is_ok() && self.length <= self.max_bytes {
            self.outcome = self.file.write_at(position, bytes);
        }
    }

    pub fn read_back(&self) -> Result<File> {
        self.outcome.clone()?;
        if self.length <= self.max_bytes {
            return self.file.read_back();
        }
        let advice = match self.is_in_memory {
            true => "Its folder is in memory and counts against the budget: choose one on a disk.",
            false => "Allow a larger file.",
        };
        let message = format!(
            "The heap walk takes {} bytes, but its file may take only {}. {advice}",
            self.length, self.max_bytes
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    /// Returns the file's length.
    pub fn commit(self) -> Result<u64> {
        self.file.commit().map(|()| self.length)
    }
}
