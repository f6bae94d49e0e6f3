//! What the copy tells its parent, in a page that the two share.

use std::{
    io,
    ptr::{self, NonNull},
    sync::atomic::AtomicI32,
};

#[repr(C)]
pub(crate) struct Notes {
    /// The helper's process id, once it has one.
    pub helper: AtomicI32,
    /// The `errno` for which the copy could not open its own memory.
    pub refusal: AtomicI32,
}

pub(crate) struct SharedNotes(NonNull<Notes>);

// SAFETY: the page holds only atomics, and belongs to no thread.
unsafe impl Send for SharedNotes {}
// SAFETY: as above.
unsafe impl Sync for SharedNotes {}

impl SharedNotes {
    pub fn new() -> io::Result<Self> {
        let (access, flags) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_SHARED | libc::MAP_ANONYMOUS,
        );
        // SAFETY: a new mapping, at an address of the kernel's choice, touches nothing.
        let page = unsafe { libc::mmap(ptr::null_mut(), size_of::<Notes>(), access, flags, -1, 0) };
        let page = NonNull::new(page.cast()).filter(|_| page != libc::MAP_FAILED);
        page.map(Self).ok_or_else(io::Error::last_os_error)
    }

    pub fn get(&self) -> &Notes {
        // SAFETY: the page is mapped while `self` lives, and zeroes are valid notes.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for SharedNotes {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no reference to it is left.
        unsafe { libc::munmap(self.0.as_ptr().cast(), size_of::<Notes>()) };
    }
}
