//! What a mapped file says of its code: an ELF file's rules and symbols, and a ReadyToRun image's methods.

use std::ops::{Deref, Range};

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, Register, RegisterRule,
    UnwindContext, UnwindSection,
};
use object::{
    LittleEndian as LE, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind, pe,
    read::{elf::ElfFile64, pe::PeFile64},
};
use once_cell::unsync::OnceCell;

use super::{IS_ARM64, Layout, Rule};

/// DWARF's numbers of the stack pointer, the frame pointer and the return address.
const REGISTERS: [u16; 3] = if IS_ARM64 { [31, 29, 30] } else { [7, 6, 16] };

/// Offsets in the file, and the address in the image of the first.
type Part = (Range<usize>, u64);

enum Tables {
    Elf {
        eh_frame_hdr: Option<Part>,
        eh_frame: Option<Part>,
    },
    /// Each begins with the addresses of its start and its end.
    Pe { functions: Vec<[u32; 2]> },
}

pub(super) struct Image {
    bytes: Box<dyn Deref<Target = [u8]>>,
    segments: Vec<Part>,
    tables: Tables,
    /// The code and the index of each, in order.
    symbols: OnceCell<Vec<(Range<u64>, object::SymbolIndex, bool)>>,
}

fn part((offset, length): (u64, u64), address: u64) -> Part {
    let start = offset as usize;
    (start..start.saturating_add(length as usize), address)
}

fn elf_tables(bytes: &[u8]) -> Option<(Vec<Part>, Tables)> {
    let file = ElfFile64::<LE>::parse(bytes).ok()?;
    let section = |name| {
        let section = file.section_by_name(name)?;
        Some(part(section.file_range()?, section.address()))
    };
    let tables = Tables::Elf {
        eh_frame_hdr: section(".eh_frame_hdr"),
        eh_frame: section(".eh_frame"),
    };
    let segments = file
        .segments()
        .map(|it| part(it.file_range(), it.address()));
    Some((segments.collect(), tables))
}

fn pe_tables(bytes: &[u8]) -> Option<(Vec<Part>, Tables)> {
    let file = PeFile64::parse(bytes).ok()?;
    let sections = file.section_table();
    let directory =
        (file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION)).filter(|_| !IS_ARM64);
    let table = directory.and_then(|it| it.data(bytes, &sections).ok());
    let (rows, _) = table.unwrap_or_default().as_chunks::<12>();
    let functions = rows
        .iter()
        .map(|row| bytemuck::pod_read_unaligned(&row[..8]));
    let segments = sections.iter().map(|it| {
        let (offset, length) = it.pe_file_range();
        part(
            (offset.into(), length.into()),
            it.virtual_address.get(LE).into(),
        )
    });
    let functions = functions.collect();
    Some((segments.collect(), Tables::Pe { functions }))
}

impl Image {
    pub fn parse(bytes: Box<dyn Deref<Target = [u8]>>) -> Option<Self> {
        let (segments, tables) = elf_tables(&bytes).or_else(|| pe_tables(&bytes))?;
        Some(Self {
            bytes,
            segments,
            tables,
            symbols: OnceCell::new(),
        })
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.tables, Tables::Pe { .. })
    }

    /// In the image, of the byte at that offset in the file.
    pub fn address(&self, offset: u64) -> Option<u64> {
        let (offsets, address) =
            (self.segments.iter()).find(|it| it.0.contains(&(offset as usize)))?;
        Some(address.wrapping_add(offset - offsets.start as u64))
    }

    pub fn method(&self, address: u64) -> Option<Range<u64>> {
        let Tables::Pe { functions } = &self.tables else {
            return None;
        };
        let begun = functions.partition_point(|it| u64::from(it[0]) <= address);
        let &[start, end] = functions[..begun].last()?;
        Some(start.into()..end.into()).filter(|it| it.contains(&address))
    }

    pub fn rule(&self, address: u64) -> Option<Rule> {
        let Tables::Elf {
            eh_frame_hdr: Some(header),
            eh_frame: Some(frames),
        } = &self.tables
        else {
            return None;
        };
        let bases = (BaseAddresses::default().set_eh_frame_hdr(header.1)).set_eh_frame(frames.1);
        let header = EhFrameHdr::new(self.bytes.get(header.0.clone())?, LittleEndian);
        let mut frames = EhFrame::new(self.bytes.get(frames.0.clone())?, LittleEndian);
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
        let file = ElfFile64::<LE>::parse(&**self.bytes).ok()?;
        let symbols = self.symbols.get_or_init(|| {
            let own = file.symbols().map(|it| (it, false));
            let all = own.chain(file.dynamic_symbols().map(|it| (it, true)));
            let mut code = Vec::from_iter(
                all.filter(|(it, _)| it.kind() == SymbolKind::Text && it.size() > 0),
            );
            // Of a function's names, the shortest is the one that people know.
            code.sort_by_key(|(it, _)| (it.address(), it.name().map_or(usize::MAX, str::len)));
            code.dedup_by_key(|(it, _)| it.address());
            let entry = |(it, is_dynamic): (object::read::elf::ElfSymbol64<'_, '_, LE>, bool)| {
                (
                    it.address()..it.address().saturating_add(it.size()),
                    it.index(),
                    is_dynamic,
                )
            };
            code.into_iter().map(entry).collect()
        });
        let begun = symbols.partition_point(|it| it.0.start <= address);
        let (code, index, is_dynamic) = symbols[..begun]
            .last()
            .filter(|it| it.0.contains(&address))?;
        let table = match is_dynamic {
            true => file.elf_dynamic_symbol_table(),
            false => file.elf_symbol_table(),
        };
        let name = table.symbol_name(LE, table.symbol(*index).ok()?).ok()?;
        Some((code.start, str::from_utf8(name).ok()?))
    }
}
