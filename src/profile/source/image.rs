//! The debug directory of an assembly, read from its file or from its process's memory. The file of a
//! live one may have been replaced, or be part of a single-file app.

use std::fs::File;

use object::{
    LittleEndian as LE,
    pe::{self, ImageDebugDirectory, ImageDosHeader, ImageNtHeaders32, ImageNtHeaders64},
    read::pe::ImageNtHeaders,
};

const HEADER_BYTES: u32 = 1024;
const MOST_ENTRIES: u32 = 32;

pub(crate) struct LoadedImage<'a> {
    pub memory: &'a File,
    pub base: u64,
    /// Laid out as its file is, and not by its sections' addresses.
    pub is_flat: bool,
}

/// An entry of the directory.
pub(super) struct DebugData {
    pub kind: u32,
    pub offset: u32,
    pub length: u32,
}

impl LoadedImage<'_> {
    pub(super) fn read(&self, offset: u32, length: u32) -> Option<Vec<u8>> {
        let (mut bytes, start) = (
            vec![0; length as usize],
            self.base.checked_add(offset.into())?,
        );
        (crate::os::read_at(self.memory, &mut bytes, start) == bytes.len()).then_some(bytes)
    }

    pub(super) fn debug_data(&self) -> Option<Vec<DebugData>> {
        let headers = self.read(0, HEADER_BYTES)?;
        let (offset, length) = (self.directory::<ImageNtHeaders32>(&headers))
            .or_else(|| self.directory::<ImageNtHeaders64>(&headers))?;
        let count = (length / size_of::<ImageDebugDirectory>() as u32).min(MOST_ENTRIES);
        let bytes = self.read(offset, count * size_of::<ImageDebugDirectory>() as u32)?;
        let entries = object::slice_from_all_bytes::<ImageDebugDirectory>(&bytes).ok()?;
        let data = |entry: &ImageDebugDirectory| DebugData {
            kind: entry.typ.get(LE).0,
            offset: match self.is_flat {
                true => entry.pointer_to_raw_data.get(LE),
                false => entry.address_of_raw_data.get(LE),
            },
            length: entry.size_of_data.get(LE),
        };
        Some(entries.iter().map(data).collect())
    }

    fn directory<Headers: ImageNtHeaders>(&self, bytes: &[u8]) -> Option<(u32, u32)> {
        let mut at = ImageDosHeader::parse(bytes)
            .ok()?
            .nt_headers_offset()
            .into();
        let (headers, directories) = Headers::parse(bytes, &mut at).ok()?;
        let directory = directories.get(pe::IMAGE_DIRECTORY_ENTRY_DEBUG)?;
        let (address, length) = directory.address_range();
        match self.is_flat {
            true => Some((
                headers
                    .sections(bytes, at)
                    .ok()?
                    .pe_file_range_at(address)?
                    .0,
                length,
            )),
            false => Some((address, length)),
        }
    }
}
