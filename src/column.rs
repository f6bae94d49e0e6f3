//! A growable array for one value an object or a reference: up to billions of items.
//!
//! It lives in an anonymous mapping, so its memory returns to the system on drop, where the host's
//! allocator would keep it. Growth is charged to a budget and can fail.

use std::{
    io,
    ops::{Deref, DerefMut},
    ptr::NonNull,
};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{
    budget::{Budget, Charge},
    error::{Error, ErrorKind, Result},
};

const GRANULE: usize = 16 << 10;
/// From this size on, the half-used huge page at the end is a small share of the column.
#[cfg(target_os = "linux")]
const HUGE_PAGE_THRESHOLD: usize = 8 << 20;

pub(crate) struct Column<T> {
    mapping: Option<MmapMut>,
    /// The mapping's start, so that an access needs no branch. Dangling while there is none.
    items: NonNull<T>,
    len: usize,
    capacity: usize,
    charge: Charge,
}

impl<T: Pod> Column<T> {
    pub fn new(budget: &Budget) -> Self {
        Self {
            mapping: None,
            items: NonNull::dangling(),
            len: 0,
            capacity: 0,
            charge: budget.charge(),
        }
    }

    pub fn zeroed(len: usize, budget: &Budget) -> Result<Self> {
        let mut column = Self::with_capacity(len, budget)?;
        // Fresh anonymous pages are zero.
        column.len = len;
        Ok(column)
    }

    /// Empty, with room for `capacity` items.
    pub fn with_capacity(capacity: usize, budget: &Budget) -> Result<Self> {
        let mut column = Self::new(budget);
        column.set_capacity(capacity)?;
        Ok(column)
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<()> {
        if self.len == self.capacity {
            self.grow(1)?;
        }
        let index = self.len;
        self.len += 1;
        self[index] = item;
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let item = *self.last()?;
        self.len -= 1;
        Some(item)
    }

    /// Adds `count` items of unspecified value, for the caller to fill.
    #[inline(always)]
    pub fn extend_by(&mut self, count: usize) -> Result<&mut [T]> {
        if count > self.capacity - self.len {
            self.grow(count)?;
        }
        let start = self.len;
        self.len += count;
        Ok(&mut self[start..])
    }

    /// Keeps the first `len` items, and gives the rest of the memory back.
    pub fn shrink_to(&mut self, len: usize) -> Result<()> {
        self.len = self.len.min(len);
        self.set_capacity(self.len)
    }

    /// Keeps the memory.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn mapped_bytes(&self) -> u64 {
        self.mapping.as_ref().map_or(0, |map| map.len() as u64)
    }

    #[cold]
    fn grow(&mut self, additional: usize) -> Result<()> {
        // Linux grows a mapping without copying, so small steps cost little and waste little.
        let step = self.capacity / if cfg!(target_os = "linux") { 8 } else { 2 };
        self.set_capacity(self.len.saturating_add(additional.max(step)))
    }

    fn set_capacity(&mut self, items: usize) -> Result<()> {
        let bytes = items.saturating_mul(size_of::<T>());
        let bytes = bytes.div_ceil(GRANULE).saturating_mul(GRANULE);
        let before = self.mapped_bytes();
        let growth = (bytes as u64).saturating_sub(before);
        self.charge.grow(growth)?;
        if let Err(error) = self.remap(bytes) {
            self.charge.shrink(growth);
            let message = format!("The system refused {bytes} bytes of memory: {error}.");
            return Err(Error::new(ErrorKind::OverBudget, message));
        }
        self.charge.shrink(before.saturating_sub(bytes as u64));
        let start = self
            .mapping
            .as_mut()
            .map(|map| NonNull::from(&mut map[..]).cast());
        self.items = start.unwrap_or(NonNull::dangling());
        self.capacity = bytes / size_of::<T>();
        Ok(())
    }

    fn remap(&mut self, bytes: usize) -> io::Result<()> {
        match &mut self.mapping {
            _ if bytes == 0 => self.mapping = None,
            None => self.mapping = Some(MmapMut::map_anon(bytes)?),
            #[cfg(target_os = "linux")]
            Some(mapping) => {
                // SAFETY: the mapping is anonymous, so there is no end of file to grow past, and
                // `&mut self` shows that nothing points into it while it moves.
                unsafe { mapping.remap(bytes, memmap2::RemapOptions::new().may_move(true))? }
            }
            #[cfg(not(target_os = "linux"))]
            Some(mapping) => {
                let mut moved = MmapMut::map_anon(bytes)?;
                let kept = self.len * size_of::<T>();
                moved[..kept].copy_from_slice(&mapping[..kept]);
                *mapping = moved;
            }
        }
        #[cfg(target_os = "linux")]
        if let Some(mapping) = &self.mapping
            && bytes >= HUGE_PAGE_THRESHOLD
        {
            // Only a hint: it saves page faults and TLB misses where the system allows it.
            let _ = mapping.advise(memmap2::Advice::HugePage);
        }
        Ok(())
    }
}

impl<T: Pod> Deref for Column<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: `items` is aligned, the mapping behind it holds `capacity >= len` items, and any
        // bytes are a valid `Pod`.
        unsafe { std::slice::from_raw_parts(self.items.as_ptr(), self.len) }
    }
}

impl<T: Pod> DerefMut for Column<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `&mut self` makes the borrow exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.items.as_ptr(), self.len) }
    }
}

// SAFETY: a column owns the memory that `items` points to, as a `Vec` does.
unsafe impl<T: Send> Send for Column<T> {}
// SAFETY: a shared column lends only shared slices.
unsafe impl<T: Sync> Sync for Column<T> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_survive_growing_and_shrinking_and_the_budget_follows() {
        let budget = Budget::unlimited();
        let mut column = Column::new(&budget);
        for item in 0..100_000u32 {
            column.push(item).unwrap();
        }
        column.shrink_to(5_000).unwrap();
        assert!(column.iter().copied().eq(0..5_000));
        assert_eq!(budget.used(), 2 * GRANULE as u64);
        drop(column);
        assert_eq!(budget.used(), 0);
    }

    #[test]
    fn an_impossible_size_is_an_error_and_not_an_abort() {
        let budget = Budget::unlimited();
        let error = Column::<u64>::zeroed(1 << 58, &budget).err().unwrap();
        assert_eq!((error.kind(), budget.used()), (ErrorKind::OverBudget, 0));
    }
}
