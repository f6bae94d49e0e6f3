//! Reading a file that several threads share.

use std::fs::File;

/// How many bytes were read. A failure reads none.
pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> usize {
    #[cfg(unix)]
    let read = std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
    read.unwrap_or(0)
}
