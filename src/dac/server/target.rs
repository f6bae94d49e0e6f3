//! The `ICLRDataTarget` through which the DAC reads the memory.

use std::{
    cell::{Cell, RefCell},
    slice,
};

use rustc_hash::FxHashMap;

use super::{
    abi::{E_FAIL, E_NOINTERFACE, ICLRDataTarget, S_OK},
    com::Iid,
};
use crate::image::{Image, Source, arch::ARCH};

const PAGE: usize = 4096;
const MOST_CACHED_PAGES: usize = 256;
/// A longer read is of an assembly's metadata, which the DAC keeps itself.
const LONGEST_CACHED_READ: usize = 4 * PAGE;

#[repr(C)]
pub(super) struct Target {
    methods: &'static [*const (); ICLRDataTarget::SLOTS],
    pub image: Image,
    /// The DAC reads a few bytes at a time.
    pages: RefCell<FxHashMap<u64, Vec<u8>>>,
    /// How many the DAC has made.
    pub reads: Cell<u32>,
    /// Its length and address.
    largest_read: Cell<(u32, u64)>,
}

impl Target {
    /// It lives as long as the DAC, which is as long as the process.
    pub fn leak(image: Image) -> &'static Self {
        let mut methods = [unsupported as *const (); ICLRDataTarget::SLOTS];
        methods[ICLRDataTarget::QueryInterface] = query_interface as *const ();
        methods[ICLRDataTarget::AddRef] = count_reference as *const ();
        methods[ICLRDataTarget::Release] = count_reference as *const ();
        methods[ICLRDataTarget::GetMachineType] = machine_type as *const ();
        methods[ICLRDataTarget::GetPointerSize] = pointer_size as *const ();
        methods[ICLRDataTarget::GetImageBase] = image_base as *const ();
        methods[ICLRDataTarget::ReadVirtual] = read_virtual as *const ();
        methods[ICLRDataTarget::GetThreadContext] = thread_context as *const ();
        Box::leak(Box::new(Self {
            methods: Box::leak(Box::new(methods)),
            image,
            pages: RefCell::default(),
            reads: Cell::default(),
            largest_read: Cell::default(),
        }))
    }

    /// The address of the DAC's largest read since the last call.
    pub fn take_largest_read(&self) -> u64 {
        self.largest_read.take().1
    }

    pub fn read(&self, address: u64, buffer: &mut [u8]) -> usize {
        let (mut pages, mut done) = (self.pages.borrow_mut(), 0);
        while let Some(at) = address
            .checked_add(done as u64)
            .filter(|_| done < buffer.len())
        {
            if pages.len() >= MOST_CACHED_PAGES {
                pages.clear();
            }
            let offset = at as usize % PAGE;
            let start = at - offset as u64;
            let page = match buffer.len() > LONGEST_CACHED_READ {
                true => &self.read_page(start),
                false => &*pages.entry(start).or_insert_with(|| self.read_page(start)),
            };
            let Some(rest @ [_, ..]) = page.get(offset..) else {
                break;
            };
            let count = rest.len().min(buffer.len() - done);
            buffer[done..done + count].copy_from_slice(&rest[..count]);
            done += count;
        }
        done
    }

    fn read_page(&self, start: u64) -> Vec<u8> {
        let mut page = vec![0; PAGE];
        let length = self.image.read_with_files(start, &mut page);
        page.truncate(length);
        page
    }

    pub fn u64(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        (self.read(address, &mut bytes) == 8).then(|| u64::from_le_bytes(bytes))
    }
}

extern "C" fn query_interface(
    this: &'static Target,
    iid: &[u8; 16],
    found: &mut Option<&'static Target>,
) -> i32 {
    *found = [Iid::UNKNOWN.bytes(), ICLRDataTarget::IID.bytes()]
        .contains(iid)
        .then_some(this);
    found.map_or(E_NOINTERFACE, |_| S_OK)
}

extern "C" fn count_reference(_: &Target) -> u32 {
    1
}

extern "C" fn unsupported(_: &Target) -> i32 {
    E_FAIL
}

extern "C" fn machine_type(_: &Target, machine: &mut u32) -> i32 {
    *machine = ARCH.pe_machine;
    S_OK
}

extern "C" fn pointer_size(_: &Target, size: &mut u32) -> i32 {
    *size = 8;
    S_OK
}

/// The DAC asks only for the runtime's own.
extern "C" fn image_base(this: &Target, _name: *const u16, base: &mut u64) -> i32 {
    *base = this.image.runtime.base;
    S_OK
}

unsafe extern "C" fn read_virtual(
    this: &Target,
    address: u64,
    buffer: *mut u8,
    wanted: u32,
    done: Option<&mut u32>,
) -> i32 {
    this.reads.update(|reads| reads.saturating_add(1));
    this.largest_read.update(|it| it.max((wanted, address)));
    let count = match wanted {
        0 => 0,
        // SAFETY: the DAC passes a buffer of `wanted` bytes.
        _ => this.read(address, unsafe {
            slice::from_raw_parts_mut(buffer, wanted as usize)
        }),
    };
    if let Some(done) = done {
        *done = count as u32;
    }
    if count > 0 || wanted == 0 {
        S_OK
    } else {
        E_FAIL
    }
}

unsafe extern "C" fn thread_context(
    this: &Target,
    thread: u32,
    _flags: u32,
    size: u32,
    context: *mut u8,
) -> i32 {
    let registers = match &this.image.source {
        Source::Dump(core) => core.registers(thread),
        // Given no registers, the DAC starts from where a suspended thread left managed code.
        Source::Copy(_) => Some([0; _]),
    };
    let places = ARCH.context;
    let Some(registers) =
        registers.filter(|_| size as usize >= places.registers_at + 8 * places.order.len())
    else {
        return E_FAIL;
    };
    // SAFETY: the DAC passes a buffer of `size` bytes.
    let context = unsafe { slice::from_raw_parts_mut(context, size as usize) };
    context.fill(0);
    context[places.flags_at..][..4].copy_from_slice(&places.control_and_integer.to_le_bytes());
    let (words, _) = context[places.registers_at..].as_chunks_mut();
    for (word, &register) in words.iter_mut().zip(places.order) {
        *word = registers[register].to_le_bytes();
    }
    S_OK
}
