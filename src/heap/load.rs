//! Opens any file that holds a heap, by its content and not its name.

use std::{fs::File, io::Read, path::Path};

use super::{Census, Graph, WalkReader, gcdump, sketch};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    error::{Error, ErrorKind, Result},
    limits::{GCDUMP_BYTES, SURVEY_FILE_BYTES},
    nettrace::{self, Reader},
    os::InputFile,
};

const READ_SIZE: usize = 256 << 10;

type Load = fn(File, &Path, &Budget, &Context) -> Result<Graph>;

/// The reader of a file that starts so, and the most bytes that it can have.
fn format_of(start: &[u8]) -> Option<(Load, u64)> {
    let mut windows = start.windows(sketch::FORMAT.len());
    if nettrace::is_trace(start) {
        Some((read_heap_walk, u64::MAX))
    } else if start.starts_with(gcdump::SIGNATURE) {
        Some((gcdump::read, GCDUMP_BYTES))
    } else if windows.any(|window| window == sketch::FORMAT.as_bytes()) {
        Some((
            |file, _, budget, _| sketch::read(file, budget),
            SURVEY_FILE_BYTES,
        ))
    } else {
        None
    }
}

pub(crate) fn size_limit(start: &[u8]) -> Option<u64> {
    format_of(start).map(|format| format.1)
}

pub(crate) fn load(input: InputFile<'_>, budget: &Budget, context: &Context) -> Result<Graph> {
    let (path, start) = (input.path, &input.start);
    let loaded = if let Some((load, _)) = format_of(start) {
        load(input.into_file()?, path, budget, context)
    } else if start.is_empty() {
        Err(Error::empty_file())
    } else if gcdump::SIGNATURE.starts_with(start) || b"Nettrace".starts_with(start) {
        Err(Error::cut_file())
    } else {
        Err(Error::malformed(
            "The file is not a .gcdump, a .nettrace or a dump. `dotnet-introspect gcdump collect` writes one.",
        ))
    };
    loaded.map_err(|error| error.in_file(path))
}

fn read_heap_walk(file: File, path: &Path, budget: &Budget, context: &Context) -> Result<Graph> {
    read_events(file, path, WalkReader::new(budget, None), context)?.finish(&context.cancel)
}

/// The totals by type of the walk in a `.nettrace`, with no graph built.
pub(crate) fn count_heap_walk(
    file: File,
    path: &Path,
    budget: &Budget,
    context: &Context,
) -> Result<Census> {
    read_events(file, path, WalkReader::counting(budget), context)?.into_census()
}

fn read_events(
    mut file: File,
    path: &Path,
    mut walk: WalkReader,
    context: &Context,
) -> Result<WalkReader> {
    let mut reader = Reader::new(walk.budget());
    let (mut buffer, mut total) = (vec![0; READ_SIZE], 0);
    while !reader.ended() {
        context.cancel.check()?;
        let count = (file.read(&mut buffer)).map_err(|error| Error::file("read", path, &error))?;
        if count == 0 {
            // Lost events can show as late as the stream's last block.
            return Err(Error::cut_file());
        }
        reader.feed(&buffer[..count], &mut walk)?;
        total += count as u64;
        context.advance(walk.objects(), total);
    }
    if reader.events_lost() > 0 && walk.batches() > 0 {
        let message = format!(
            "The runtime dropped {} events while this was recorded, so the heap is incomplete. \
             Capture it again with a larger buffer.",
            reader.events_lost()
        );
        return Err(Error::new(ErrorKind::EventsLost, message));
    }
    context.enter(Phase::Resolving);
    Ok(walk)
}
