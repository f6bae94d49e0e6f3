//! The agent's only memory of its own. In a copy, `malloc` may be locked by a thread that was not forked.

use core::{
    ops::{Deref, DerefMut},
    slice,
};

use crate::sys;

pub struct NoMemory;

/// Its pages cost nothing until they are written.
pub struct List<T> {
    items: *mut T,
    len: usize,
    capacity: usize,
}

// SAFETY: it owns its mapping.
unsafe impl<T: Send> Send for List<T> {}

impl<T: Copy> List<T> {
    pub fn new(capacity: usize) -> Result<Self, NoMemory> {
        let bytes = capacity.max(1).saturating_mul(size_of::<T>());
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { sys::mmap(0, bytes, sys::READ_WRITE, sys::MAP_SPARSE, -1, 0) };
        if start as isize == -1 {
            return Err(NoMemory);
        }
        // SAFETY: the advice changes no byte. One write would else cost a huge page.
        unsafe { sys::madvise(start as usize, bytes, sys::MADV_NOHUGEPAGE) };
        Ok(Self {
            items: start.cast(),
            len: 0,
            capacity,
        })
    }

    /// # Safety
    /// Zeroes are a valid `T`.
    pub unsafe fn zeroed(len: usize) -> Result<Self, NoMemory> {
        let mut list = Self::new(len)?;
        list.len = len;
        Ok(list)
    }

    /// False if it is full.
    #[inline(always)]
    #[must_use]
    pub fn push(&mut self, item: T) -> bool {
        let has_room = self.len < self.capacity;
        if has_room {
            // SAFETY: the place is within the mapping.
            unsafe { self.items.add(self.len).write(item) };
            self.len += 1;
        }
        has_room
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        let item = *self.last()?;
        self.len -= 1;
        Some(item)
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&mut T) -> bool) {
        let mut kept = 0;
        for index in 0..self.len {
            if keeps(&mut self[index]) {
                self.swap(kept, index);
                kept += 1;
            }
        }
        self.len = kept;
    }

    pub fn address_and_length(&self) -> [u64; 2] {
        [self.items as u64, self.len as u64]
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: a page is aligned for any `T`, and the first `len` items are valid.
        unsafe { slice::from_raw_parts(self.items, self.len) }
    }
}

impl<T> DerefMut for List<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the list owns its mapping.
        unsafe { slice::from_raw_parts_mut(self.items, self.len) }
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is the list's own, and has that size.
        unsafe { sys::munmap(self.items.cast(), self.capacity.max(1) * size_of::<T>()) };
    }
}
