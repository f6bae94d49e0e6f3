//! What a mapped file says of its code: an ELF file's rules and symbols, and a ReadyToRun image's methods.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Register, RegisterRule,
    UnwindContext, UnwindSection,
};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSegment, ReadRef, elf, pe,
    read::{
        elf::{ElfFile64, Sym},
        pe::PeFile64,
    },
};

use super::{IS_ARM64, Layout, Rule};
use crate::budget::Charge;

/// DWARF's numbers of the stack pointer, the frame pointer and the return address.
const REGISTERS: [u16; 3] = if IS_ARM64 { [31, 29, 30] } else { [7, 6, 16] };

/// Offsets in the file, and the address in the image of the first.
type Segment = (Range<u64>, u64);
/// With its address.
type Section = (Vec<u8>, u64);

/// Its tables are copies. To a snapshot or a dump of this process, a second mapping of the runtime's
/// library would pass for the runtime.
#[derive(Default)]
pub(super) struct Image {
    segments: Vec<Segment>,
    eh_frame_hdr: Option<Section>,
    eh_frame: Option<Section>,
    /// In order, each with the place of its name.
    symbols: Vec<(Range<u64>, u32)>,
    names: Vec<u8>,
    /// Of a managed image: the start and the end of each method, in order.
    functions: Option<Vec<[u32; 2]>>,
}

fn segment((offset, length): (u64, u64), address: u64) -> Segment {
    (offset..offset.saturating_add(length), address)
}

fn name_at(names: &[u8], place: u32) -> Option<&str> {
    let name = std::ffi::CStr::from_bytes_until_nul(names.get(place as usize..)?);
    name.ok()?.to_str().ok()
}

impl Image {
    /// A table that the budget has no room for is left out.
    pub fn parse<'a>(data: impl ReadRef<'a>, charge: &mut Charge) -> Option<Self> {
        Self::of_elf(data, charge).or_else(|| Self::of_pe(data, charge))
    }

    fn of_elf<'a>(data: impl ReadRef<'a>, charge: &mut Charge) -> Option<Self> {
        let file = ElfFile64::<LE, _>::parse(data).ok()?;
        let mut section = |name| {
            let section = file.section_by_name(name)?;
            charge.grow(section.size()).ok()?;
            Some((section.data().ok()?.to_vec(), section.address()))
        };
        let (table, names) = match file.elf_symbol_table() {
            own if own.is_empty() => (file.elf_dynamic_symbol_table(), ".dynstr"),
            own => (own, ".strtab"),
        };
        let mut image = Self {
            segments: (file
                .segments()
                .map(|it| segment(it.file_range(), it.address())))
            .collect(),
            eh_frame_hdr: section(".eh_frame_hdr"),
            eh_frame: section(".eh_frame"),
            names: section(names).unwrap_or_default().0,
            ..Self::default()
        };
        if charge.grow(size_of_val(table.symbols()) as u64).is_ok() {
            let functions = table.iter().filter(|it| it.st_type() == elf::STT_FUNC);
            let symbols = functions.map(|it| {
                let start = it.st_value(LE);
                (start..start.saturating_add(it.st_size(LE)), it.st_name(LE))
            });
            image.symbols = symbols.filter(|it| !it.0.is_empty()).collect();
            // Of a function's names, the shortest is the one that people know.
            let length = |place| name_at(&image.names, place).map_or(usize::MAX, str::len);
            (image.symbols).sort_by_cached_key(|it| (it.0.start, length(it.1)));
            image.symbols.dedup_by_key(|it| it.0.start);
        }
        Some(image)
    }

    fn of_pe<'a>(data: impl ReadRef<'a>, charge: &mut Charge) -> Option<Self> {
        let file = PeFile64::parse(data).ok()?;
        let sections = file.section_table();
        let directory = file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION);
        let range = directory.and_then(|it| it.file_range(&sections).ok());
        let range = range.filter(|it| !IS_ARM64 && charge.grow(it.1.into()).is_ok());
        let table = range.and_then(|it| data.read_bytes_at(it.0.into(), it.1.into()).ok());
        let (rows, _) = table.unwrap_or_default().as_chunks::<12>();
        let functions = rows
            .iter()
            .map(|row| bytemuck::pod_read_unaligned(&row[..8]));
        let segments = sections.iter().map(|it| {
            let (offset, length) = it.pe_file_range();
            segment(
                (offset.into(), length.into()),
                it.virtual_address.get(LE).into(),
            )
        });
        Some(Self {
            segments: segments.collect(),
            functions: Some(functions.collect()),
            ..Self::default()
        })
    }

    pub fn is_managed(&self) -> bool {
        self.functions.is_some()
    }

    /// In the image, of the byte at that offset in the file.
    pub fn address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = (self.segments.iter()).find(|it| it.0.contains(&offset))?;
        Some(address.wrapping_add(offset - offsets.start))
    }

    pub fn method(&self, address: u64) -> Option<Range<u64>> {
        let functions = self.functions.as_ref()?;
        let begun = functions.partition_point(|it| u64::from(it[0]) <= address);
        let &[start, end] = functions[..begun].last()?;
        Some(start.into()..end.into()).filter(|it| it.contains(&address))
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        let (header, frames) = (self.eh_frame_hdr.as_ref()?, self.eh_frame.as_ref()?);
        let bases = (BaseAddresses::default().set_eh_frame_hdr(header.1)).set_eh_frame(frames.1);
        let header = EhFrameHdr::new(&header.0, LittleEndian);
        let mut frames = EhFrame::new(&frames.0, LittleEndian);
        if IS_ARM64 {
            frames.set_vendor(gimli::Vendor::AArch64);
        }
        let (header, mut context) = (header.parse(&bases, 8).ok()?, UnwindContext::new());
        let entry =
            (header.table()?).fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset);
        let entry = entry.ok()?;
        let row = (entry.unwind_info_for_address(&frames, &bases, &mut context, address)).ok()?;
        let [sp, fp, ra] = REGISTERS.map(Register);
        let saved = |register| match row.register(register) {
            RegisterRule::Offset(offset) => Some(offset),
            _ => None,
        };
        if !IS_ARM64 && row.register(ra) == RegisterRule::Undefined {
            return Some(Rule::Root);
        }
        match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset }
                if [sp, fp].contains(&register) && (IS_ARM64 || saved(ra).is_some()) =>
            {
                Some(Rule::Known(Layout {
                    has_frame_pointer: register == fp,
                    size: offset,
                    return_address: saved(ra),
                    frame_pointer: saved(fp),
                }))
            }
            _ => None,
        }
    }

    /// Its start and its name.
    pub fn symbol(&self, address: u64) -> Option<(u64, &str)> {
        let begun = self.symbols.partition_point(|it| it.0.start <= address);
        let (code, name) = (self.symbols[..begun].last()).filter(|it| it.0.contains(&address))?;
        Some((code.start, name_at(&self.names, *name)?))
    }
}
