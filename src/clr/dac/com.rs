//! Calls into the DAC's COM interfaces. Slots and layouts are those of `sospriv.idl` and
//! `dacprivate.h` in dotnet/diagnostics.
//!
//! A wrong call here crashes at worst, which is why all of this runs in a process of its own.

use std::ffi::c_void;

use crate::limits::CLR_NAME_UNITS;

pub(super) use crate::clr::Iid;

const MOST_ARGUMENTS: usize = 12;

/// Room for any of the DAC's result structures, read by byte offset.
pub(super) struct Record([u64; 64]);

impl Record {
    pub fn new() -> Self {
        Self([0; 64])
    }

    pub fn u64(&self, offset: usize) -> u64 {
        self.0[offset / 8]
    }

    pub fn u32(&self, offset: usize) -> u32 {
        (self.u64(offset) >> (offset % 8 * 8)) as u32
    }

    pub fn u16(&self, offset: usize) -> u16 {
        self.u32(offset) as u16
    }
}

/// An argument that the callee writes through.
pub(super) fn out<T: ?Sized>(place: &mut T) -> u64 {
    std::ptr::from_mut(place)
        .cast::<c_void>()
        .expose_provenance() as u64
}

/// Never released: the DAC must not be unloaded, and the process is short-lived.
#[derive(Clone, Copy)]
pub(super) struct Interface(u64);

impl Interface {
    pub fn new(pointer: u64) -> Option<Self> {
        (pointer != 0).then_some(Self(pointer))
    }

    /// The method's HRESULT, if it is no failure.
    ///
    /// # Safety
    /// The interface has such a slot, and `arguments` are what its method takes: integers, and
    /// pointers that are valid for all that it reads or writes.
    pub unsafe fn call(self, slot: usize, arguments: &[u64]) -> Option<i32> {
        type Method = unsafe extern "C" fn(
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
            u64,
        ) -> i32;
        let mut all = [0; MOST_ARGUMENTS];
        all[..arguments.len()].copy_from_slice(arguments);
        let [a, b, c, d, e, f, g, h, i, j, k, l] = all;
        // SAFETY: an interface starts with a pointer to its table of methods. In the System V
        // convention the caller removes the arguments, so spare ones do no harm.
        let result = unsafe {
            let table = *std::ptr::with_exposed_provenance::<*const Method>(self.0 as usize);
            (*table.add(slot))(self.0, a, b, c, d, e, f, g, h, i, j, k, l)
        };
        (result >= 0).then_some(result)
    }

    pub fn query(self, iid: &Iid) -> Option<Self> {
        let mut found = 0;
        // SAFETY: slot 0 of every interface is `QueryInterface`, which takes an id and a result.
        unsafe { self.call(0, &[out(&mut iid.bytes()), out(&mut found)])? };
        Self::new(found)
    }

    /// For a method that takes `arguments` and then fills one structure or number.
    ///
    /// # Safety
    /// As for `call`.
    pub unsafe fn record(self, slot: usize, arguments: &[u64]) -> Option<Record> {
        let mut record = Record::new();
        // SAFETY: the caller vouches for the method, and a record is larger than any result.
        unsafe { self.call(slot, &[arguments, &[out(&mut record)]].concat())? };
        Some(record)
    }

    /// For a method that takes `arguments`, a capacity, an array of `T` and a count to fill in.
    ///
    /// # Safety
    /// As for `call`.
    pub unsafe fn list<T: Copy + Default>(
        self,
        slot: usize,
        arguments: &[u64],
        capacity: usize,
    ) -> Option<Vec<T>> {
        let (mut items, mut count) = (vec![T::default(); capacity], 0u32);
        let rest = [capacity as u64, out(&mut items[..]), out(&mut count)];
        // SAFETY: the caller vouches for the method, and the array has the capacity that it is told.
        unsafe { self.call(slot, &[arguments, &rest].concat())? };
        items.truncate(count as usize);
        Some(items)
    }

    /// For a method that lists the UTF-16 name of `address`.
    ///
    /// # Safety
    /// As for `call`.
    pub unsafe fn name(self, slot: usize, address: u64) -> Option<String> {
        // SAFETY: the caller vouches for the method.
        unsafe { self.list(slot, &[address], CLR_NAME_UNITS) }.map(|units| text(&units))
    }
}

pub(super) fn text(units: &[u16]) -> String {
    String::from_utf16_lossy(units.split(|&unit| unit == 0).next().unwrap_or_default())
}
