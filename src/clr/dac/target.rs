//! The `ICLRDataTarget` through which the DAC reads the memory.

use std::{cell::RefCell, path::PathBuf, slice};

use rustc_hash::FxHashMap;

use super::com::Iid;
use crate::clr::image::Image;

const DATA_TARGET: Iid = Iid(0x3E11CCEE_D08B_43E5_AF01_32717A64DA03);
const OK: i32 = 0;
const FAILED: i32 = 0x8000_4005_u32 as i32;
const NO_INTERFACE: i32 = 0x8000_4002_u32 as i32;
const PAGE: usize = 4096;
const MOST_CACHED_PAGES: usize = 8192;

/// For each register from Rax to Rip in a Windows `CONTEXT`, its place in `user_regs_struct`.
const REGISTER_ORDER: [usize; 17] = [10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16];
const CONTEXT_FLAGS: usize = 0x30;
const CONTEXT_RAX: usize = 0x78;
const CONTEXT_HAS_CONTROL_AND_INTEGER: u32 = 0x0010_0003;

#[repr(C)]
pub(super) struct Target {
    methods: &'static [*const (); 14],
    pub image: Image,
    runtime_base: u64,
    runtime_dir: PathBuf,
    /// The DAC reads a few bytes at a time.
    pages: RefCell<FxHashMap<u64, Vec<u8>>>,
}

impl Target {
    /// It lives as long as the DAC, which is as long as the process.
    pub fn leak(image: Image, runtime_base: u64, runtime_dir: PathBuf) -> &'static Self {
        let mut methods = [unsupported as *const (); 14];
        methods[..7].copy_from_slice(&[
            query_interface as *const (),
            count_reference as *const (),
            count_reference as *const (),
            machine_type as *const (),
            pointer_size as *const (),
            image_base as *const (),
            read_virtual as *const (),
        ]);
        methods[11] = thread_context as *const ();
        Box::leak(Box::new(Self {
            methods: Box::leak(Box::new(methods)),
            image,
            runtime_base,
            runtime_dir,
            pages: RefCell::default(),
        }))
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
            let page = pages
                .entry(at - offset as u64)
                .or_insert_with_key(|&start| self.read_page(start));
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
        let length = self
            .image
            .read_with_files(start, &mut page, &self.runtime_dir);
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
    *found = [Iid::UNKNOWN.bytes(), DATA_TARGET.bytes()]
        .contains(iid)
        .then_some(this);
    found.map_or(NO_INTERFACE, |_| OK)
}

extern "C" fn count_reference(_: &Target) -> u32 {
    1
}

extern "C" fn unsupported(_: &Target) -> i32 {
    FAILED
}

extern "C" fn machine_type(_: &Target, machine: &mut u32) -> i32 {
    *machine = 0x8664;
    OK
}

extern "C" fn pointer_size(_: &Target, size: &mut u32) -> i32 {
    *size = 8;
    OK
}

/// The DAC asks only for the runtime's own.
extern "C" fn image_base(this: &Target, _name: *const u16, base: &mut u64) -> i32 {
    *base = this.runtime_base;
    OK
}

unsafe extern "C" fn read_virtual(
    this: &Target,
    address: u64,
    buffer: *mut u8,
    wanted: u32,
    done: Option<&mut u32>,
) -> i32 {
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
    if count > 0 || wanted == 0 { OK } else { FAILED }
}

unsafe extern "C" fn thread_context(
    this: &Target,
    thread: u32,
    _flags: u32,
    size: u32,
    context: *mut u8,
) -> i32 {
    let registers = match &this.image {
        Image::Dump(core) => core
            .threads
            .iter()
            .find(|(id, _)| *id == thread)
            .map(|found| found.1),
        // Given no registers, the DAC starts from where a suspended thread left managed code.
        Image::Copy(_) => Some([0; 27]),
    };
    let Some(registers) =
        registers.filter(|_| size as usize >= CONTEXT_RAX + 8 * REGISTER_ORDER.len())
    else {
        return FAILED;
    };
    // SAFETY: the DAC passes a buffer of `size` bytes.
    let context = unsafe { slice::from_raw_parts_mut(context, size as usize) };
    context.fill(0);
    context[CONTEXT_FLAGS..][..4].copy_from_slice(&CONTEXT_HAS_CONTROL_AND_INTEGER.to_le_bytes());
    for (place, register) in context[CONTEXT_RAX..]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(REGISTER_ORDER)
    {
        *place = registers[register].to_le_bytes();
    }
    OK
}
