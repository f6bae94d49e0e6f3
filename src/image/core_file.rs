//! An ELF core file: its memory, its mapped files and its threads' registers.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use object::{
    LittleEndian as LE, ReadCache, elf,
    read::elf::{FileHeader, ProgramHeader},
};
use rustc_hash::FxHashMap;

use super::{
    Memory,
    arch::{self, ARCH, Registers},
};
use crate::{
    error::{Error, ErrorKind, Result},
    limits,
    os::{InputFile, read_at},
};

type Header = elf::FileHeader64<LE>;

/// Where a thread's signal, its id and its registers are in its status note.
const STATUS_SIGNAL: usize = 12;
const STATUS_ID: usize = 32;
const STATUS_REGISTERS: usize = 112;
/// What lies above is the kernel's. Leaving it out keeps an address plus a size from overflowing.
const USER_SPACE_END: u64 = 1 << 57;

/// Bytes of memory, and where they are in a file.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    end: u64,
    offset: u64,
}

struct MappedFile {
    extent: Extent,
    path: PathBuf,
}

pub(crate) struct CoreFile {
    #[cfg_attr(not(reads_dumps), expect(dead_code))]
    pub path: PathBuf,
    pub file: File,
    /// Sorted.
    extents: Vec<Extent>,
    writable: Vec<Extent>,
    mapped_files: Vec<MappedFile>,
    /// By id.
    threads: FxHashMap<u32, Registers>,
    pub pid: u32,
    /// The thread that got a fatal signal, and the name of that.
    pub crash: Option<(u32, &'static str)>,
}

/// What kind of dump a file is, if any, by its first bytes.
fn system_of(start: &[u8]) -> Option<&'static str> {
    let signatures: [(&[u8], _); 3] = [
        (b"\x7fELF", "Linux"),
        (b"MDMP", "Windows"),
        (b"\xcf\xfa\xed\xfe", "macOS"),
    ];
    signatures
        .iter()
        .find(|(signature, _)| start.starts_with(signature))
        .map(|found| found.1)
}

/// A dump may have any size.
pub(crate) fn size_limit(start: &[u8]) -> Option<u64> {
    system_of(start).map(|_| u64::MAX)
}

fn check_kind(start: &[u8]) -> Result<()> {
    let unsupported = |what: String| {
        let message = format!(
            "This is a dump from {what}, and only Linux {} dumps can be read here. Open it on a machine of its kind, or with dotnet-dump.",
            ARCH.name
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    };
    let half = |at: usize| {
        start
            .get(at..at + 2)
            .map(|pair| u16::from_le_bytes([pair[0], pair[1]]))
    };
    match (system_of(start), half(16), half(18)) {
        _ if start.is_empty() => Err(Error::empty_file()),
        (Some("Linux"), _, None) => Err(Error::cut_file()),
        (Some("Linux"), Some(4), Some(machine)) if machine == ARCH.elf_machine => Ok(()),
        (Some("Linux"), Some(4), Some(machine)) => {
            let known = arch::ALL.into_iter().find(|it| it.elf_machine == machine);
            unsupported(format!(
                "Linux on {}",
                known.map_or("another architecture", |it| it.name)
            ))
        }
        (None | Some("Linux"), ..) => Err(Error::malformed(
            "The file is not a dump. `dotnet-introspect dump collect` writes one.",
        )),
        (Some(system), ..) => unsupported(system.into()),
    }
}

/// `None` unless it is a core whose segments all lie within its `length`.
fn whole_segments<'a, H: FileHeader<Endian = LE>>(
    file: &'a ReadCache<&File>,
    length: u64,
) -> Option<&'a [H::ProgramHeader]> {
    let header = H::parse(file).ok()?;
    let segments = header.program_headers(LE, file).ok()?;
    let mut ranges = segments.iter().map(|segment| segment.file_range(LE));
    let is_whole = ranges.all(|(offset, size)| offset.saturating_add(size) <= length);
    (header.e_type(LE) == elf::ET_CORE && is_whole).then_some(segments)
}

/// Tells a core of any processor from one that was cut short.
pub(crate) fn is_whole_core(file: &File, length: u64) -> bool {
    let file = ReadCache::new(file);
    let wide = whole_segments::<Header>(&file, length).map(<[_]>::len);
    let narrow = || whole_segments::<elf::FileHeader32<LE>>(&file, length).map(<[_]>::len);
    wide.or_else(narrow).is_some_and(|count| count > 0)
}

impl CoreFile {
    pub fn open(input: InputFile<'_>) -> Result<Self> {
        let path = input.path;
        check_kind(&input.start).map_err(|error| error.in_file(path))?;
        Self::read(input.into_file()?, path).map_err(|error| error.in_file(path))
    }

    /// `path` only names it: a packed dump is in another file.
    pub fn read(file: File, path: &Path) -> Result<Self> {
        let failed = |error| Error::file("read", path, &error);
        let length = file.metadata().map_err(failed)?.len();
        let cache = ReadCache::new(&file);
        let segments = whole_segments::<Header>(&cache, length).ok_or_else(Error::cut_file)?;
        let mut core = Self {
            path: path.to_owned(),
            file: file.try_clone().map_err(failed)?,
            extents: Vec::new(),
            writable: Vec::new(),
            mapped_files: Vec::new(),
            threads: FxHashMap::default(),
            pid: 0,
            crash: None,
        };
        let mut note_bytes = 0;
        for segment in segments {
            let ((offset, size), start) = (segment.file_range(LE), segment.p_vaddr(LE));
            if segment.p_type(LE) == elf::PT_LOAD && size > 0 {
                let end = start.saturating_add(size);
                if end <= USER_SPACE_END {
                    core.extents.push(Extent { start, end, offset });
                    if segment.p_flags(LE) & elf::PF_W == elf::PF_W {
                        core.writable.push(Extent { start, end, offset });
                    }
                }
            } else if segment.p_type(LE) == elf::PT_NOTE {
                note_bytes += size;
                let notes =
                    (note_bytes <= limits::CORE_NOTE_BYTES).then(|| segment.notes(LE, &cache).ok());
                let damaged =
                    || Error::malformed("The dump's notes are damaged. Capture it again.");
                let mut notes = notes.flatten().flatten().ok_or_else(damaged)?;
                while let Ok(Some(note)) = notes.next() {
                    match note.n_type(LE) {
                        _ if note.name() != b"CORE" => None,
                        elf::NT_PRSTATUS => core.read_thread(note.desc()),
                        elf::NT_PRPSINFO => core.read_process(note.desc()),
                        elf::NT_FILE => core.read_files(note.desc()),
                        _ => None,
                    };
                }
            }
        }
        core.extents.sort_unstable_by_key(|extent| extent.start);
        Ok(core)
    }

    /// How much memory the process had written to, from a sample of pages. A dump does not say what
    /// was resident, and its size counts untouched stacks and mapped files.
    pub fn written_bytes(&self) -> u64 {
        const PAGE: u64 = 4096;
        const SAMPLES: u64 = 8192;
        let pages = |extent: &Extent| (extent.end - extent.start) / PAGE;
        // Odd, so that it does not keep step with blocks whose size is a power of two.
        let stride = (self.writable.iter().map(pages).fold(0, u64::saturating_add) / SAMPLES) | 1;
        let (mut index, mut written, mut page) = (0, 0u64, [0; PAGE as usize]);
        for extent in &self.writable {
            while index < pages(extent) {
                let read = self.read_some(extent.start + index * PAGE, &mut page);
                written += u64::from(page[..read].iter().any(|&byte| byte != 0));
                index += stride;
            }
            index -= pages(extent);
        }
        written.saturating_mul(stride * PAGE)
    }

    fn read_thread(&mut self, note: &[u8]) -> Option<()> {
        let id = u32::from_le_bytes(*note.get(STATUS_ID..)?.first_chunk()?);
        let signal = match note[STATUS_SIGNAL] {
            4 => Some("SIGILL"),
            6 => Some("SIGABRT"),
            7 => Some("SIGBUS"),
            8 => Some("SIGFPE"),
            11 => Some("SIGSEGV"),
            _ => None,
        };
        // The kernel gives every thread the signal, and lists first the one that got it.
        self.crash = self.crash.or(signal.map(|it| (id, it)));
        let (words, _) = note.get(STATUS_REGISTERS..)?.as_chunks();
        (self.threads).insert(id, words.first_chunk()?.map(u64::from_le_bytes));
        Some(())
    }

    fn read_process(&mut self, note: &[u8]) -> Option<()> {
        self.pid = u32::from_le_bytes(*note.get(24..)?.first_chunk()?);
        Some(())
    }

    fn read_files(&mut self, note: &[u8]) -> Option<()> {
        let (words, _) = note.as_chunks();
        let [count, page_size] = words.first_chunk()?.map(u64::from_le_bytes);
        let rows = words
            .get(2..)?
            .as_chunks()
            .0
            .get(..usize::try_from(count).ok()?)?;
        let names = note[16 + 24 * rows.len()..].split(|&byte| byte == 0);
        for (row, name) in rows.iter().zip(names) {
            let [start, end, page]: [u64; 3] = row.map(u64::from_le_bytes);
            let offset = page.saturating_mul(page_size);
            self.mapped_files.push(MappedFile {
                extent: Extent { start, end, offset },
                path: String::from_utf8_lossy(name)
                    .trim_end_matches(" (deleted)")
                    .into(),
            });
        }
        Some(())
    }

    pub fn registers(&self, thread: u32) -> Option<Registers> {
        self.threads.get(&thread).copied()
    }

    /// The address of a library's first byte, and its path as the process knew it.
    pub fn library(&self, file_name: &str) -> Option<(u64, &Path)> {
        let parts = self
            .mapped_files
            .iter()
            .filter(|mapped| mapped.path.ends_with(file_name));
        parts
            .map(|mapped| (mapped.extent.start, &*mapped.path))
            .min()
    }

    /// For what a Heap dump leaves out. These are only ever read as data.
    pub fn read_mapped_file(&self, address: u64, buffer: &mut [u8], runtime_dir: &Path) -> usize {
        let contains =
            |mapped: &&MappedFile| (mapped.extent.start..mapped.extent.end).contains(&address);
        let Some(MappedFile { extent, path }) = self.mapped_files.iter().find(contains) else {
            return 0;
        };
        let is_code = path
            .extension()
            .is_some_and(|ending| ending == "dll" || ending == "so");
        let places = [
            runtime_dir.join(path.file_name().unwrap_or_default()),
            path.clone(),
        ];
        let found = places.iter().find(|place| is_code && place.is_file());
        found
            .and_then(|place| File::open(place).ok())
            .map_or(0, |file| extent.read(&file, address, buffer))
    }

    fn extents_from(&self, address: u64) -> &[Extent] {
        let after = self
            .extents
            .partition_point(|extent| extent.start <= address);
        &self.extents[after.saturating_sub(1)..]
    }
}

impl Extent {
    fn read(&self, file: &File, address: u64, buffer: &mut [u8]) -> usize {
        if !(self.start..self.end).contains(&address) {
            return 0;
        }
        let length = (self.end - address).min(buffer.len() as u64) as usize;
        let (buffer, offset) = (
            &mut buffer[..length],
            self.offset.saturating_add(address - self.start),
        );
        read_at(file, buffer, offset)
    }
}

impl Memory for CoreFile {
    fn read_some(&self, address: u64, buffer: &mut [u8]) -> usize {
        let mut done = 0;
        for extent in self.extents_from(address) {
            match extent.read(&self.file, address + done as u64, &mut buffer[done..]) {
                0 => break,
                count => done += count,
            }
        }
        done
    }

    fn present(&self, start: u64, end: u64) -> u64 {
        let overlapping = self
            .extents_from(start)
            .iter()
            .take_while(|extent| extent.start < end);
        let overlaps =
            overlapping.map(|extent| extent.end.min(end).saturating_sub(extent.start.max(start)));
        overlaps.fold(0, u64::saturating_add)
    }

    fn end_of_gap(&self, address: u64) -> u64 {
        let mut extents = self.extents_from(address).iter().take(2);
        let next = extents.find(|extent| extent.end > address);
        next.map_or(u64::MAX, |extent| extent.start.max(address))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// 300 bytes, each `(position, value)` of `fields` a little-endian 16-bit number.
    fn core(class: u8, fields: &[(usize, u16)]) -> Vec<u8> {
        let mut bytes = vec![0; 300];
        bytes[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, 1, 1]);
        let entry_sizes: &[_] = if class == 1 {
            &[(42, 32)]
        } else {
            &[(54, 56), (58, 64)]
        };
        for &(at, value) in [(16, 4)].iter().chain(entry_sizes).chain(fields) {
            bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
        }
        bytes
    }

    fn passes(bytes: &[u8]) -> bool {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        is_whole_core(&file, bytes.len() as u64)
    }

    #[test]
    fn a_core_is_whole_only_with_its_last_byte() {
        let narrow = core(1, &[(28, 52), (44, 1), (56, 200), (68, 100)]);
        let wide = core(2, &[(32, 64), (56, 1), (72, 200), (96, 100)]);
        let counted_apart = [(40, 64), (56, 0xFFFF), (108, 1)];
        let segment = [(32, 128), (136, 200), (160, 100)];
        for bytes in [narrow, wide, core(2, &[counted_apart, segment].concat())] {
            assert!(passes(&bytes));
            assert!((0..bytes.len()).all(|cut| !passes(&bytes[..cut])));
        }
    }

    #[test]
    fn a_program_or_a_core_without_segments_is_no_dump() {
        let program = core(2, &[(16, 2), (32, 64), (56, 1), (72, 200), (96, 100)]);
        assert!(!passes(&program) && !passes(&core(2, &[])));
    }
}
