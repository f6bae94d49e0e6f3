//! The format's primitives, for writing.

use super::tag;
use crate::{
    error::{Error, ErrorKind, Result},
    os::WriteBehind,
};

/// Small, since the host's allocator keeps what a buffer took.
const FLUSH_SIZE: usize = 32 << 10;

/// Buffers a run of bytes that goes to one place in the file.
pub(super) struct Output {
    start: u64,
    pub limit: u64,
    bytes: Vec<u8>,
}

impl Output {
    pub fn at(start: u64, limit: u64) -> Self {
        let bytes = Vec::with_capacity(FLUSH_SIZE * 3 / 2);
        Self {
            start,
            limit,
            bytes,
        }
    }

    #[inline]
    pub fn position(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline(always)]
    pub fn flush_if_full(&mut self, file: &WriteBehind) -> Result<()> {
        if self.bytes.len() < FLUSH_SIZE {
            return Ok(());
        }
        self.flush(file)
    }

    #[cold]
    pub fn flush(&mut self, file: &WriteBehind) -> Result<()> {
        check_size(self.position(), self.limit)?;
        let start = self.start;
        self.start = self.position();
        file.write_at(start, &mut self.bytes)?;
        Ok(())
    }

    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn i32(&mut self, value: i32) {
        self.raw(&value.to_le_bytes());
    }

    #[inline]
    pub fn i64(&mut self, value: i64) {
        self.raw(&value.to_le_bytes());
    }

    pub fn f32(&mut self, value: f32) {
        self.raw(&value.to_le_bytes());
    }

    /// Lends `fill` room for `most` bytes, of which it keeps those that were put.
    #[inline(always)]
    pub fn with_room(&mut self, most: usize, fill: impl FnOnce(&mut Room<'_>)) {
        let used = self.bytes.len();
        self.bytes.resize(used + most, 0);
        let mut room = Room {
            bytes: &mut self.bytes,
            used,
        };
        fill(&mut room);
        let used = room.used;
        self.bytes.truncate(used);
    }

    /// A count of UTF-16 units, then each unit encoded as UTF-8 would a character.
    pub fn string(&mut self, text: &str) {
        self.i32(text.encode_utf16().count() as i32);
        for unit in text.encode_utf16() {
            let tail = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3F;
            match unit {
                ..0x80 => self.bytes.push(unit as u8),
                0x80..0x800 => self.raw(&[0xC0 | (unit >> 6) as u8, tail(0)]),
                _ => self.raw(&[0xE0 | (unit >> 12) as u8, tail(6), tail(0)]),
            }
        }
    }

    pub fn string_or_null(&mut self, text: &str) {
        match text {
            "" => self.i32(-1),
            _ => self.string(text),
        }
    }

    pub fn begin_object(&mut self, type_name: &str, version: i32, oldest_reader: i32) {
        // The object's type is itself an object, whose own type is null.
        self.raw(&[tag::BEGIN_OBJECT, tag::BEGIN_OBJECT, tag::NULL]);
        self.i32(version);
        self.i32(oldest_reader);
        self.string(type_name);
        self.raw(&[tag::END_OBJECT]);
    }
}

/// Bytes that are already there, so that a hot loop keeps its position in a register.
pub(super) struct Room<'a> {
    bytes: &'a mut [u8],
    pub used: usize,
}

impl Room<'_> {
    pub const MOST_COMPACT_BYTES: usize = 5;

    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes[self.used..][..N].copy_from_slice(&bytes);
        self.used += N;
    }

    /// Signed, in groups of seven bits, the highest first. The top bit says that more follow.
    #[inline(always)]
    pub fn compact(&mut self, value: i32) {
        let (last, more) = (value as u8 & 0x7F, |group: u32| {
            (value >> (7 * group)) as u8 | 0x80
        });
        match value ^ (value >> 31) {
            ..0x40 => self.put([last]),
            0x40..0x2000 => self.put([more(1), last]),
            0x2000..0x10_0000 => self.put([more(2), more(1), last]),
            0x10_0000..0x800_0000 => self.put([more(3), more(2), more(1), last]),
            _ => self.put([more(4), more(3), more(2), more(1), last]),
        }
    }
}

pub(super) fn check_size(size: u64, limit: u64) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    let message = format!(
        "The graph does not fit in a .gcdump, which holds at most {limit} bytes. Nothing was \
         written. Report on the live process instead: `dotnet-introspect gcdump report -p PID`."
    );
    Err(Error::new(ErrorKind::TooLarge, message))
}
