//! An object, its MethodTable and its GCDesc, read in place.

use super::Fault;

const HAS_COMPONENT_SIZE: u32 = 0x8000_0000;
const HAS_POINTERS: u32 = 0x0100_0000;
/// The one size below 24 bytes, before it is aligned.
const EMPTY_STRING: u64 = 22;
/// Of an array, at a time: 256 references.
const SLICE_BYTES: u64 = 2048;

#[derive(Clone, Copy)]
pub struct Object {
    address: u64,
    pub method_table: u64,
    /// As the runtime reports it: not yet aligned.
    pub size: u64,
    flags: u32,
    length: u32,
}

/// # Safety
/// A fault at `address` must cost only the frozen copy, in which nothing else writes.
#[inline(always)]
unsafe fn read<T>(address: u64) -> T {
    // SAFETY: the caller bears an address that is not mapped.
    unsafe { core::ptr::with_exposed_provenance::<T>(address as usize).read_unaligned() }
}

impl Object {
    /// `room` is what is left of its segment.
    ///
    /// # Safety
    /// Only in a frozen copy, which a wrong address may crash.
    #[inline(always)]
    pub unsafe fn at(address: u64, room: u64) -> Result<Self, Fault> {
        // SAFETY: as for this function.
        let (method_table, length) = unsafe { (read::<u64>(address) & !7, read(address + 8)) };
        if method_table == 0 {
            return Err(Fault::Stray);
        }
        // SAFETY: as for this function.
        let [flags, base] = unsafe { read::<[u32; 2]>(method_table) };
        let mut object = Self {
            address,
            method_table,
            size: base.into(),
            flags,
            length,
        };
        object.size = (object.size + object.component_size() * u64::from(length)).max(EMPTY_STRING);
        match base >= 16 && object.size <= room {
            true => Ok(object),
            false => Err(Fault::Stray),
        }
    }

    #[inline(always)]
    fn component_size(&self) -> u64 {
        match self.is_array() {
            true => (self.flags & 0xFFFF).into(),
            false => 0,
        }
    }

    /// Or a string.
    #[inline(always)]
    pub fn is_array(&self) -> bool {
        self.flags & HAS_COMPONENT_SIZE != 0
    }

    #[inline(always)]
    pub fn has_pointers(&self) -> bool {
        self.flags & HAS_POINTERS != 0
    }

    /// A GCDesc lies below the MethodTable, and grows downward.
    #[inline(always)]
    fn gc_desc(&self, word: u64) -> u64 {
        // SAFETY: `at` was called in a frozen copy.
        unsafe { read(self.method_table.wrapping_sub(8 * word)) }
    }

    /// Visits each reference that is not null, with its offset.
    #[inline(always)]
    fn run(
        &self,
        (start, end): (u64, u64),
        visit: &mut impl FnMut(u64, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut offset = start;
        // An object's size includes the header of the next one.
        while offset < end.min(self.size - 8) {
            // SAFETY: `at` was called in a frozen copy.
            match unsafe { read(self.address + offset) } {
                0 => {}
                target => visit(offset, target)?,
            }
            offset += 8;
        }
        Ok(())
    }

    /// For an object that has pointers and is no array.
    #[inline(always)]
    pub fn fields(
        &self,
        mut visit: impl FnMut(u64, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        // The last series has the lowest offset. Each has its length less the object's size.
        for series in (0..self.gc_desc(1).min(self.size / 8)).rev() {
            let start = self.gc_desc(2 + 2 * series);
            let length = self.gc_desc(3 + 2 * series).wrapping_add(self.size);
            self.run((start, start.saturating_add(length)), &mut visit)?;
        }
        Ok(())
    }

    /// Where the array's next slice begins, if there is one after that from `first`.
    #[inline(always)]
    pub fn slice_after(&self, first: u32) -> Option<u32> {
        if self.size <= SLICE_BYTES {
            return None;
        }
        let elements = (SLICE_BYTES / self.component_size().max(1)).max(1);
        (first.checked_add(elements as u32)).filter(|&next| next < self.length)
    }

    /// For an array that has pointers: those of the slice from `first`.
    #[inline(always)]
    pub fn elements(
        &self,
        (first, next): (u32, Option<u32>),
        mut visit: impl FnMut(u64, u64) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let place = |index: u32| {
            let before = u64::from(index) * self.component_size();
            self.gc_desc(2).saturating_add(before).min(self.size)
        };
        let (mut offset, end) = (place(first), place(next.unwrap_or(self.length)));
        // In an array of structs: so many pointers and so many other bytes, in turns.
        let turns = (self.gc_desc(1) as i64).min(0).unsigned_abs();
        let mut turn = 0;
        while offset < end {
            let (pointers, other_bytes) = match turns {
                0 => (end - offset, 0),
                _ => {
                    let both = self.gc_desc(3 + turn);
                    (8 * (both & 0xFFFF_FFFF), both >> 32)
                }
            };
            self.run((offset, offset + pointers), &mut visit)?;
            offset += (pointers + other_bytes).max(8);
            turn = if turn + 1 < turns { turn + 1 } else { 0 };
        }
        Ok(())
    }
}
