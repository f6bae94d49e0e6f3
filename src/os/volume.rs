//! The file system under a folder.

use std::path::Path;

pub(crate) struct Volume {
    /// The bytes that any user may still write.
    pub free: u64,
    /// Its files count against memory limits.
    pub is_in_memory: bool,
}

impl Volume {
    #[cfg(unix)]
    #[allow(clippy::unnecessary_cast, reason = "the types differ by platform")]
    pub fn of(folder: &Path) -> Option<Self> {
        use std::{ffi::CString, mem::MaybeUninit, os::unix::ffi::OsStrExt};
        const TMPFS: u32 = 0x0102_1994;
        const RAMFS: u32 = 0x8584_58F6;

        let folder = CString::new(folder.as_os_str().as_bytes()).ok()?;
        let mut facts = MaybeUninit::<libc::statfs>::uninit();
        // SAFETY: the path ends in a NUL, and `facts` is read only if the call has filled it.
        let facts = unsafe {
            (libc::statfs(folder.as_ptr(), facts.as_mut_ptr()) == 0).then(|| facts.assume_init())?
        };
        Some(Self {
            // A file system without a limit reports no blocks at all.
            free: match facts.f_blocks {
                0 => u64::MAX,
                _ => (facts.f_bavail as u64).saturating_mul(facts.f_bsize as u64),
            },
            is_in_memory: cfg!(target_os = "linux") && matches!(facts.f_type as u32, TMPFS | RAMFS),
        })
    }

    #[cfg(windows)]
    pub fn of(folder: &Path) -> Option<Self> {
        Some(Self {
            free: super::system::free_bytes(folder)?,
            is_in_memory: false,
        })
    }
}
