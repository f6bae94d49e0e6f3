//! A runtime's memory as bytes, from a dump or a frozen copy. Nothing here knows what the bytes mean.

pub(crate) mod arch;
mod core_file;
mod installs;
mod memory;
#[cfg(test)]
pub(crate) mod test_core;

use std::{fs::File, path::Path};

#[cfg(reads_dumps)]
pub(crate) use self::installs::DAC_LIBRARY;
pub(crate) use self::{
    core_file::{CoreFile, is_whole_core, size_limit},
    installs::{Install, RUNTIME_LIBRARY},
    memory::{Memory, Window},
};
use crate::{
    error::{Error, ErrorKind, Result},
    os::read_at,
};

pub(crate) enum Source {
    Dump(CoreFile),
    /// The `mem` file of a process. For all but a rough look, that is a frozen copy.
    Copy(File),
}

pub(crate) struct Image {
    pub source: Source,
    pub runtime: Install,
}

impl Image {
    /// `runtime_dir` is where the user says that the dump's runtime is.
    pub fn of_dump(core: CoreFile, runtime_dir: Option<&Path>) -> Result<Self> {
        Ok(Self {
            runtime: installs::find(&core, runtime_dir)?,
            source: Source::Dump(core),
        })
    }

    /// A process that runs on, if we may read its memory.
    pub fn of_process(pid: u32) -> Option<Self> {
        // Objects are read as a 64-bit runtime lays them out.
        cfg!(target_pointer_width = "64").then_some(())?;
        let file = File::open(format!("/proc/{}/mem", crate::os::process::proc_id(pid)?));
        Some(Self {
            source: Source::Copy(file.ok()?),
            runtime: Install::default(),
        })
    }

    /// As `read_some`, and from the mapped files where a dump leaves them out.
    pub fn read_with_files(&self, address: u64, buffer: &mut [u8]) -> usize {
        match (self.read_some(address, buffer), &self.source) {
            (0, Source::Dump(core)) => core.read_mapped_file(address, buffer, &self.runtime.folder),
            (count, _) => count,
        }
    }

    /// For memory that is not as a runtime leaves it. `what` is a sentence without its full stop.
    pub fn fault(&self, what: &str) -> Error {
        match self.source {
            Source::Dump(_) => Error::malformed(format!(
                "{what}. The dump is probably damaged: capture it again."
            )),
            Source::Copy(_) => Error::new(ErrorKind::Inconsistent, format!("{what}.")),
        }
    }
}

impl Memory for Image {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        match &self.source {
            Source::Dump(core) => core.read_some(address, buffer),
            Source::Copy(file) => read_at(file, buffer, address),
        }
    }

    fn present(&self, start: u64, end: u64) -> u64 {
        match &self.source {
            Source::Dump(core) => core.present(start, end),
            Source::Copy(_) => end - start,
        }
    }

    fn end_of_gap(&self, address: u64) -> u64 {
        match &self.source {
            Source::Dump(core) => core.end_of_gap(address),
            Source::Copy(_) => address,
        }
    }
}
