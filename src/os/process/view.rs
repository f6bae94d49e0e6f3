//! A process by the files that it has opened for us. We may neither know its id nor trace it.

use std::{fs::File, io::Read, os::fd::AsRawFd, path::PathBuf};

use super::Process;

/// Ten times those of a process with the most mappings that Linux allows by default.
const MOST_MAPS_BYTES: u64 = 64 << 20;

pub(crate) struct View {
    root: File,
    /// Its own in `/proc`.
    folder: File,
    /// Opening these anew would take the right to trace.
    maps: Vec<u8>,
}

impl View {
    pub fn new(root: File, folder: File, maps_file: File) -> Self {
        let mut maps = Vec::new();
        // Without them it has no runtime that we can find, and is refused for that.
        let _ = maps_file.take(MOST_MAPS_BYTES).read_to_end(&mut maps);
        Self { root, folder, maps }
    }
}

impl Process for &View {
    fn proc_path(self, file: &str) -> Option<PathBuf> {
        Some(match file {
            "root" => format!("/proc/self/fd/{}", self.root.as_raw_fd()).into(),
            _ => format!("/proc/self/fd/{}/{file}", self.folder.as_raw_fd()).into(),
        })
    }

    fn proc_bytes(self, file: &str) -> Option<Vec<u8>> {
        match file {
            "maps" => Some(self.maps.clone()),
            _ => std::fs::read(self.proc_path(file)?).ok(),
        }
    }

    fn id(self) -> Option<u32> {
        None
    }
}
