//! Finds where each block starts and ends, without looking inside it.

use super::{Payload, damaged, too_large};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{NETTRACE_BLOCK_BYTES, NETTRACE_BLOCK_NAME_BYTES};

const MAGIC: &[u8] = b"Nettrace";
/// Follows the magic in formats 4 and 5, and starts a .netperf file.
const SERIALIZER: &[u8] = b"\x14\0\0\0!FastSerialization.1";

const NULL_TAG: u8 = 1;
const BEGIN_TAG: u8 = 5;
const END_TAG: u8 = 6;
/// Three tags, two versions, and the length of the type's name.
const OBJECT_PREFIX_BYTES: usize = 15;
const TRACE_OBJECT_BYTES: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    /// Formats 4 and 5: tagged objects with named types.
    Objects,
    /// Format 6: a size and a kind in four bytes.
    Blocks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Preamble(Framing),
    Trace { version: u32 },
    Events,
    Metadata,
    Stacks,
    SequencePoint,
    Threads,
    RemovedThreads,
    Skipped,
    End,
}

pub(super) enum Scan<'a> {
    /// The frame is at least this long, which is more than there is.
    Needs(usize),
    Frame {
        kind: Kind,
        body: &'a [u8],
        length: usize,
    },
}

/// Looks at the frame that starts `bytes`, which is `offset` bytes into the stream.
pub(super) fn scan(framing: Option<Framing>, bytes: &[u8], offset: u64) -> Result<Scan<'_>> {
    match framing {
        None => preamble(bytes),
        Some(Framing::Objects) => object(bytes, offset),
        Some(Framing::Blocks) => Ok(block(bytes)),
    }
}

fn bodiless(kind: Kind, length: usize) -> Scan<'static> {
    Scan::Frame {
        kind,
        body: &[],
        length,
    }
}

fn preamble(bytes: &[u8]) -> Result<Scan<'_>> {
    let Some((magic, rest)) = bytes.split_at_checked(MAGIC.len()) else {
        return Ok(Scan::Needs(MAGIC.len()));
    };
    if SERIALIZER.starts_with(magic) {
        return refuse_other_serialized_file(bytes);
    }
    if magic != MAGIC {
        return Err(not_a_trace());
    }
    let (framing, length) = match rest.first() {
        None | Some(0) => (Framing::Blocks, MAGIC.len() + 12),
        Some(_) => (Framing::Objects, MAGIC.len() + SERIALIZER.len()),
    };
    let Some(rest) = bytes.get(MAGIC.len()..length) else {
        return Ok(Scan::Needs(length));
    };
    if rest != SERIALIZER {
        let mut rest = Payload::plain(rest);
        match (rest.u32()?, rest.u32()?) {
            (0, 6) => {}
            (0, major @ 7..) => return Err(newer_format(major)),
            _ => return Err(not_a_trace()),
        }
    }
    Ok(bodiless(Kind::Preamble(framing), length))
}

/// By a file's first bytes. A .netperf counts too, so that the reader can refuse it by name.
pub(crate) fn is_trace(start: &[u8]) -> bool {
    let is_netperf =
        || refuse_other_serialized_file(start).is_err_and(|it| it.kind() == ErrorKind::Unsupported);
    start.starts_with(MAGIC) || (start.starts_with(SERIALIZER) && is_netperf())
}

/// A .gcdump starts as a .netperf does; the type of the first object tells them apart.
fn refuse_other_serialized_file(bytes: &[u8]) -> Result<Scan<'_>> {
    const NETPERF_TYPES: [&[u8]; 3] = [
        b"Trace",
        b"EventPipeFile",
        b"Microsoft.DotNet.Runtime.EventPipeFile",
    ];
    let name_start = SERIALIZER.len() + OBJECT_PREFIX_BYTES;
    let Some(length) = bytes.get(name_start - 4..name_start) else {
        return Ok(Scan::Needs(name_start));
    };
    let name_end =
        name_start + NETTRACE_BLOCK_NAME_BYTES.min(Payload::plain(length).u32()? as usize);
    match bytes.get(name_start..name_end) {
        None => Ok(Scan::Needs(name_end)),
        Some(name) if NETPERF_TYPES.contains(&name) => Err(Error::new(
            ErrorKind::Unsupported,
            "This is a .netperf trace, the format before .NET Core 3. Open it in PerfView, or \
             record a .nettrace from a newer runtime.",
        )),
        Some(_) => Err(not_a_trace()),
    }
}

fn object(bytes: &[u8], offset: u64) -> Result<Scan<'_>> {
    let misplaced = || damaged(format_args!("there is no whole block at byte {offset}"));
    match bytes.first() {
        None => return Ok(Scan::Needs(1)),
        Some(&NULL_TAG) => return Ok(bodiless(Kind::End, 1)),
        Some(&BEGIN_TAG) => {}
        Some(_) => return Err(misplaced()),
    }
    if bytes.len() < OBJECT_PREFIX_BYTES {
        return Ok(Scan::Needs(OBJECT_PREFIX_BYTES));
    }
    let mut cursor = Payload::plain(bytes);
    let tags = cursor.bytes(3)?;
    let (version, oldest_reader) = (cursor.u32()?, cursor.u32()?);
    let name_length = cursor.u32()? as usize;
    if tags != [BEGIN_TAG, BEGIN_TAG, NULL_TAG] || name_length > NETTRACE_BLOCK_NAME_BYTES {
        return Err(misplaced());
    }
    let type_end = OBJECT_PREFIX_BYTES + name_length + 1;
    let size_end = type_end + 4;
    if bytes.len() < size_end {
        return Ok(Scan::Needs(size_end));
    }
    let kind = match cursor.bytes(name_length)? {
        b"Trace" => Kind::Trace { version },
        b"EventBlock" => Kind::Events,
        b"MetadataBlock" => Kind::Metadata,
        b"StackBlock" => Kind::Stacks,
        b"SPBlock" => Kind::SequencePoint,
        // These formats are closed, so another name is damage, and skipping it would hide events.
        _ => return Err(misplaced()),
    };
    if cursor.u8()? != END_TAG {
        return Err(misplaced());
    }
    let (start, size) = match kind {
        Kind::Trace { .. } if oldest_reader > 5 => return Err(newer_format(version)),
        Kind::Trace { version: ..4 } => return Err(not_a_trace()),
        Kind::Trace { .. } => (type_end, TRACE_OBJECT_BYTES),
        _ => {
            let padding = (offset + size_end as u64).wrapping_neg() % 4;
            (size_end + padding as usize, cursor.u32()? as usize)
        }
    };
    if size > NETTRACE_BLOCK_BYTES {
        return Err(too_large("bytes in one block", NETTRACE_BLOCK_BYTES));
    }
    let length = start + size + 1;
    match bytes.get(start..length) {
        None => Ok(Scan::Needs(length)),
        Some([body @ .., END_TAG]) => Ok(Scan::Frame { kind, body, length }),
        Some(_) => Err(misplaced()),
    }
}

fn block(bytes: &[u8]) -> Scan<'_> {
    let Some(&[low, middle, high, kind]) = bytes.first_chunk() else {
        return Scan::Needs(4);
    };
    let length = 4 + u32::from_le_bytes([low, middle, high, 0]) as usize;
    let kind = match kind {
        0 => Kind::End,
        1 => Kind::Trace { version: 6 },
        2 => Kind::Events,
        3 => Kind::Metadata,
        4 => Kind::SequencePoint,
        5 => Kind::Stacks,
        6 => Kind::Threads,
        7 => Kind::RemovedThreads,
        // Label lists, and whatever a minor version adds.
        _ => Kind::Skipped,
    };
    match bytes.get(4..length) {
        Some(body) => Scan::Frame { kind, body, length },
        None => Scan::Needs(length),
    }
}

fn not_a_trace() -> Error {
    Error::malformed("This is not a .nettrace file. Check that it is the right file.")
}

fn newer_format(version: u32) -> Error {
    let message = format!(
        "The trace is in nettrace format {version}, and this release reads 4 to 6. Update it."
    );
    Error::new(ErrorKind::Unsupported, message)
}
