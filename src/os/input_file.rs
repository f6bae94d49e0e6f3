//! A capture as people bring it: plain, gzipped or zipped, in a file or through a pipe.

use std::{
    cell::Cell,
    env,
    fs::File,
    io::{self, Cursor, Read, Seek, SeekFrom, Write},
    path::Path,
};

use flate2::read::MultiGzDecoder;
use zip::{ZipArchive, result::ZipError};

use super::{memory, pipe, volume::Volume};
use crate::{
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    figures::size,
    limits::ZIP_DIRECTORY_BYTES,
};

/// Enough to tell each format by.
const START_BYTES: u64 = 128;
const COPY_BYTES: usize = 256 << 10;
const NAMED_ENTRIES: usize = 5;
const NO_DIRECTORY: &str =
    "The archive is cut short, or lists too many files. Copy it again, or unpack it yourself.";

/// By a file's first bytes, the most that one of its format has. `None` for a format that is not wanted.
pub(crate) type SizeLimit = fn(&[u8]) -> Option<u64>;

enum Content<'a> {
    File(File),
    Stream(Box<dyn Read + 'a>),
}

pub(crate) struct InputFile<'a> {
    pub path: &'a Path,
    /// The first bytes, unpacked. Reading begins with them too.
    pub start: Vec<u8>,
    content: Content<'a>,
    size_limit: SizeLimit,
    context: &'a Context,
}

impl<'a> InputFile<'a> {
    pub fn open(path: &'a Path, size_limit: SizeLimit, context: &'a Context) -> Result<Self> {
        context.enter(Phase::Reading);
        let peek = |content| Self::peek(content, path, size_limit, context);
        let content = match pipe::open(path, &context.cancel) {
            Some(pipe) => pipe.map(Content::Stream),
            None => File::open(path).map(Content::File),
        };
        let input = peek(content.map_err(|error| Error::file("read", path, &error))?)?;
        match input.start[..] {
            [0x1F, 0x8B, ..] => peek(Content::Stream(Box::new(MultiGzDecoder::new(
                input.content,
            )))),
            [b'P', b'K', 3, 4, ..] => peek(Content::File(input.only_entry()?)),
            _ => Ok(input),
        }
    }

    /// For a plain file of our own.
    pub fn of(file: &File, path: &'a Path, context: &'a Context) -> Result<Self> {
        let file = (file.try_clone()).map_err(|error| Error::file("read", path, &error))?;
        context.enter(Phase::Reading);
        Self::peek(Content::File(file), path, |_| None, context)
    }

    fn peek(
        content: Content<'a>,
        path: &'a Path,
        size_limit: SizeLimit,
        context: &'a Context,
    ) -> Result<Self> {
        let mut input = Self {
            path,
            start: Vec::new(),
            content,
            size_limit,
            context,
        };
        let mut start = [0; START_BYTES as usize];
        while let count @ 1.. = input.read(&mut start[input.start.len()..])? {
            let filled = input.start.len();
            input.start.extend(&start[filled..filled + count]);
        }
        match &mut input.content {
            Content::File(file) => file
                .rewind()
                .map_err(|error| Error::file("read", path, &error))?,
            Content::Stream(stream) => {
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(input.start.clone()).chain(rest));
            }
        }
        Ok(input)
    }

    /// 0 at the end, also where a packed file is cut short: the reader of its format says so.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let read = if buffer.is_empty() {
            Ok(0)
        } else {
            self.content.read(buffer)
        };
        self.context.cancel.check()?;
        read.or_else(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => Ok(0),
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
                Err(damaged(self.path, &error))
            }
            _ => Err(Error::file("read", self.path, &error)),
        })
    }

    /// For a format that is read out of order. A stream goes to a temporary file that has no name.
    pub fn into_file(self) -> Result<File> {
        let most = (self.size_limit)(&self.start).unwrap_or(0);
        self.into_file_within(most)
    }

    fn into_file_within(mut self, most: u64) -> Result<File> {
        if let Content::File(file) = self.content {
            return Ok(file);
        }
        let folder = env::temp_dir();
        let failed = |error| Error::file("write", &folder, &error);
        let (mut file, room) = (
            tempfile::tempfile_in(&folder).map_err(failed)?,
            room_in(&folder),
        );
        let (mut buffer, mut total) = (vec![0; COPY_BYTES], 0);
        while let count @ 1.. = self.read(&mut buffer)? {
            total += count as u64;
            self.require_room(total, most, room)?;
            file.write_all(&buffer[..count]).map_err(failed)?;
            self.context.advance(0, total);
        }
        file.rewind().map_err(failed)?;
        Ok(file)
    }

    fn require_room(&self, bytes: u64, most: u64, room: u64) -> Result<()> {
        let message = if bytes > most {
            format!(
                "It holds over {}, which no file of its format has.",
                size(most)
            )
        } else if bytes > room {
            let (room, folder) = (size(room), env::temp_dir());
            format!(
                "It holds more than the {room} that {} can spare. Unpack it yourself, or set TMPDIR.",
                folder.display()
            )
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::TooLarge, message).in_file(self.path))
    }

    /// By content, as archives also hold folders, notes and the resource forks of macOS.
    fn only_entry(self) -> Result<File> {
        let (path, size_limit, context) = (self.path, self.size_limit, self.context);
        let (file, left) = (
            self.into_file_within(u64::MAX)?,
            &Cell::new(ZIP_DIRECTORY_BYTES),
        );
        let failed = |error: ZipError| match left.get() {
            0 => Error::malformed(NO_DIRECTORY).in_file(path),
            _ => damaged(path, &error),
        };
        let mut archive = ZipArchive::new(Rationed { file, left }).map_err(failed)?;
        left.set(u64::MAX);
        let mut wanted = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index(index).map_err(failed)?;
            let (name, bytes) = (entry.name().map_err(failed)?.into_owned(), entry.size());
            let input =
                InputFile::peek(Content::Stream(Box::new(entry)), path, size_limit, context)?;
            if let Some(most) = size_limit(&input.start) {
                input.require_room(bytes, most, room_in(&env::temp_dir()))?;
                wanted.push((index, name));
            }
        }
        let [(index, _)] = wanted[..] else {
            let names = Vec::from_iter(wanted.iter().take(NAMED_ENTRIES).map(|it| &*it.1));
            let message = match wanted.len() {
                0 => "The archive holds no file that this command reads.".to_owned(),
                count => format!(
                    "The archive holds {count} captures, such as {}. Unpack it, and name those that you mean.",
                    names.join(", ")
                ),
            };
            return Err(Error::malformed(message).in_file(path));
        };
        let entry = Box::new(archive.by_index(index).map_err(failed)?);
        InputFile::peek(Content::Stream(entry), path, size_limit, context)?.into_file()
    }
}

fn damaged(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    let message = format!("It cannot be unpacked: {cause}. Copy it again, or unpack it yourself.");
    Error::malformed(message).in_file(path)
}

/// The host needs its disk too, and a folder in memory counts against its limit.
fn room_in(folder: &Path) -> u64 {
    Volume::of(folder).map_or(u64::MAX, |volume| match volume.is_in_memory {
        true => volume.free.min(memory::default_budget(None)),
        false => volume.free / 4 * 3,
    })
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}

/// Ends after `left` bytes, since an archive's whole directory is read into memory.
struct Rationed<'a> {
    file: File,
    left: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (&self.file).take(self.left.get()).read(buffer)?;
        self.left.update(|left| left - count as u64);
        Ok(count)
    }
}

impl Seek for Rationed<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
