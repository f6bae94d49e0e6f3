//! Where a runtime's memory comes from.

use std::{fs::File, path::Path};

use super::{Memory, core_file::CoreFile};
use crate::os::read_at;

pub(super) enum Image {
    Dump(CoreFile),
    /// The `mem` file of a process that does not run.
    #[cfg_attr(not(linux_x64), expect(dead_code))]
    Copy(File),
}

impl Image {
    /// As `read_some`, and from the mapped files where a dump leaves them out.
    pub fn read_with_files(&self, address: u64, buffer: &mut [u8], runtime_dir: &Path) -> usize {
        match (self.read_some(address, buffer), self) {
            (0, Self::Dump(core)) => core.read_mapped_file(address, buffer, runtime_dir),
            (count, _) => count,
        }
    }

    pub fn is_copy(&self) -> bool {
        matches!(self, Self::Copy(_))
    }
}

impl Memory for Image {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        match self {
            Self::Dump(core) => core.read_some(address, buffer),
            Self::Copy(file) => read_at(file, buffer, address),
        }
    }

    fn present(&self, start: u64, end: u64) -> u64 {
        match self {
            Self::Dump(core) => core.present(start, end),
            Self::Copy(_) => end - start,
        }
    }

    fn end_of_gap(&self, address: u64) -> u64 {
        match self {
            Self::Dump(core) => core.end_of_gap(address),
            Self::Copy(_) => address,
        }
    }
}
