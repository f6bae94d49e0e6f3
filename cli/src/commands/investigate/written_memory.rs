//! How much memory a dumped process had written to.
//!
//! A dump does not say what was resident, and its size counts untouched stacks and mapped files. The
//! writable pages that are not all zero come close.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
};

use object::{
    LittleEndian, ReadCache, elf,
    read::elf::{FileHeader, ProgramHeader},
};

const PAGE: u64 = 4096;
const SAMPLES: u64 = 8192;

pub fn is_core(path: &str) -> bool {
    let mut start = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF"
}

pub fn estimate(path: &str) -> Option<u64> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let header = elf::FileHeader64::<LittleEndian>::parse(&cache).ok()?;
    let segments = header.program_headers(LittleEndian, &cache).ok()?.iter();
    let writable: Vec<(u64, u64)> = segments
        .filter(|segment| segment.p_type(LittleEndian) == elf::PT_LOAD)
        .filter(|segment| segment.p_flags(LittleEndian) & elf::PF_W == elf::PF_W)
        .map(|segment| segment.file_range(LittleEndian))
        .collect();
    let pages = writable
        .iter()
        .map(|(_, size)| size / PAGE)
        .fold(0, u64::saturating_add);
    // Odd, so that it does not keep step with blocks whose size is a power of two.
    let stride = (pages / SAMPLES) | 1;
    let (mut file, mut page) = (cache.into_inner(), [0; PAGE as usize]);
    let (mut index, mut written) = (0, 0u64);
    for (offset, size) in writable {
        while index < size / PAGE {
            file.seek(SeekFrom::Start(offset.checked_add(index * PAGE)?))
                .ok()?;
            file.read_exact(&mut page).ok()?;
            written += u64::from(page != [0; PAGE as usize]);
            index += stride;
        }
        index -= size / PAGE;
    }
    written.checked_mul(stride)?.checked_mul(PAGE)
}
