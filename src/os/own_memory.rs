//! Reads this process's memory through the kernel, so that an address that has gone is no fault.

use std::io;

#[cfg(unix)]
pub(crate) struct OwnMemory(io::PipeReader, io::PipeWriter);
#[cfg(windows)]
pub(crate) struct OwnMemory;

impl OwnMemory {
    #[cfg(unix)]
    pub fn open() -> io::Result<Self> {
        io::pipe().map(|(reader, writer)| Self(reader, writer))
    }

    #[cfg(windows)]
    pub fn open() -> io::Result<Self> {
        Ok(Self)
    }

    /// Of up to 512 bytes, which an empty pipe takes without waiting. No sandbox forbids a pipe.
    #[cfg(unix)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        use std::{io::Read, os::fd::AsRawFd};
        // SAFETY: only the kernel reads at the address, and it reports a bad one.
        let copied = unsafe { libc::write(self.1.as_raw_fd(), address as _, bytes.len()) };
        let copied = usize::try_from(copied).unwrap_or(0);
        (&self.0).read_exact(&mut bytes[..copied]).is_ok() && copied == bytes.len()
    }

    #[cfg(windows)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> bool {
        use windows_sys::Win32::System::{
            Diagnostics::Debug::ReadProcessMemory, Threading::GetCurrentProcess,
        };
        let (to, length) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: only the kernel reads at the address, and it writes no more than `bytes` holds.
        unsafe {
            ReadProcessMemory(
                GetCurrentProcess(),
                address as _,
                to,
                length,
                std::ptr::null_mut(),
            ) != 0
        }
    }
}

#[cfg(test)]
mod tests {
    use super::OwnMemory;

    #[test]
    fn a_bad_address_fails_and_spoils_no_later_read() {
        let (memory, source, mut copy) = (OwnMemory::open().unwrap(), [1, 2, 3], [0; 3]);
        assert!(!memory.read(8, &mut copy));
        assert!(memory.read(source.as_ptr() as u64, &mut copy));
        assert_eq!(copy, source);
    }
}
