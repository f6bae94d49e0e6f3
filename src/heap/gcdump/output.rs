//! The format's primitives, for writing.

use super::tag;
use crate::{
    error::{Error, ErrorKind, Result},
    os::OutputFile,
};

/// Small, since the host's allocator keeps what a buffer took.
const FLUSH_SIZE: usize = 64 << 10;

/// Buffers a run of bytes that goes to one place in the file.
pub(super) struct Output {
    start: u64,
    pub limit: u64,
    bytes: Vec<u8>,
}

impl Output {
    pub fn at(start: u64, limit: u64) -> Self {
        let bytes = Vec::with_capacity(FLUSH_SIZE + 64);
        Self {
            start,
            limit,
            bytes,
        }
    }

    pub fn position(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline]
    pub fn flush_if_full(&mut self, file: &mut OutputFile) -> Result<()> {
        if self.bytes.len() < FLUSH_SIZE {
            return Ok(());
        }
        self.flush(file)
    }

    pub fn flush(&mut self, file: &mut OutputFile) -> Result<()> {
        check_size(self.position(), self.limit)?;
        file.write_at(self.start, &self.bytes)?;
        self.start = self.position();
        self.bytes.clear();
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

    /// Signed, in groups of seven bits, the highest first. The top bit says that more follow.
    #[inline]
    pub fn compact(&mut self, value: i32) {
        if !(-64..64).contains(&value) {
            let significant_bits = 33 - (value ^ (value >> 31)).leading_zeros();
            for group in (1..significant_bits.div_ceil(7)).rev() {
                self.bytes.push((value >> (7 * group)) as u8 | 0x80);
            }
        }
        self.bytes.push(value as u8 & 0x7F);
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
