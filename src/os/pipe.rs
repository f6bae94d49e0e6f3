//! Reading a pipe, whose writer may never come.

use std::{
    io::{self, Read},
    path::Path,
};

use crate::cancel::Cancel;

/// `None` for what is no pipe. Neither this nor a read outlasts `cancel`.
#[cfg(unix)]
pub(super) fn open<'a>(path: &Path, cancel: &'a Cancel) -> Option<io::Result<Box<dyn Read + 'a>>> {
    use std::{
        fs::File,
        os::{
            fd::AsRawFd,
            unix::fs::{FileTypeExt, OpenOptionsExt},
        },
    };

    const POLL_MS: i32 = 50;

    struct Pipe<'a> {
        file: File,
        /// Until then, the end of the data only means that no writer has come yet.
        was_written: bool,
        cancel: &'a Cancel,
    }

    impl Read for Pipe<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            while !self.cancel.is_raised() {
                if self.was_written {
                    match self.file.read(buffer) {
                        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                        read => return read,
                    }
                }
                let mut wanted = libc::pollfd {
                    fd: self.file.as_raw_fd(),
                    events: libc::POLLIN,
                    revents: 0,
                };
                // SAFETY: the one entry is valid to read and write.
                self.was_written |= unsafe { libc::poll(&mut wanted, 1, POLL_MS) } == 1;
            }
            Ok(0)
        }
    }

    // A terminal, too, can keep a reader waiting.
    let kind = path.metadata().ok()?.file_type();
    (kind.is_fifo() || kind.is_char_device()).then(|| {
        let file = File::options()
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        Ok(Box::new(Pipe {
            file,
            was_written: false,
            cancel,
        }) as Box<dyn Read>)
    })
}

#[cfg(windows)]
pub(super) fn open<'a>(path: &Path, _: &'a Cancel) -> Option<io::Result<Box<dyn Read + 'a>>> {
    let is_pipe = path.to_str()?.starts_with(r"\\.\pipe\");
    is_pipe.then(|| Ok(Box::new(std::fs::File::open(path)?) as Box<dyn Read>))
}
