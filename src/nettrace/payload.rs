//! A bounds-checked, little-endian cursor.

use super::damaged;
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Payload<'a> {
    rest: &'a [u8],
    pointer_size: u8,
}

macro_rules! numbers {
    ($($name:ident)*) => {$(
        #[inline]
        pub fn $name(&mut self) -> Result<$name> {
            self.array().map($name::from_le_bytes)
        }
    )*};
}

impl<'a> Payload<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], pointer_size: u8) -> Self {
        Self {
            rest: bytes,
            pointer_size,
        }
    }

    /// For bytes that hold no pointers.
    #[inline]
    pub(super) fn plain(bytes: &'a [u8]) -> Self {
        Self::new(bytes, 8)
    }

    numbers!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

    #[inline]
    pub fn pointer(&mut self) -> Result<u64> {
        match self.pointer_size {
            4 => self.u32().map(u64::from),
            _ => self.u64(),
        }
    }

    /// UTF-16 up to a zero. A lone surrogate becomes U+FFFD.
    pub fn utf16z(&mut self) -> Result<String> {
        let (units, _) = self.rest.as_chunks::<2>();
        let length = units
            .iter()
            .position(|unit| *unit == [0, 0])
            .ok_or_else(cut_short)?;
        let units = units[..length].iter().map(|unit| u16::from_le_bytes(*unit));
        let mut text = String::with_capacity(length);
        text.extend(char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)));
        self.skip(2 * length + 2)?;
        Ok(text)
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let (bytes, rest) = self.rest.split_at_checked(count).ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.bytes(count).map(drop)
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(cut_short)?;
        self.rest = rest;
        Ok(*bytes)
    }

    /// A cursor over the next `count` bytes.
    #[inline]
    pub(super) fn section(&mut self, count: usize) -> Result<Self> {
        Ok(Self::new(self.bytes(count)?, self.pointer_size))
    }

    /// A cursor over a record that starts with its 16-bit size.
    pub(super) fn sized_section(&mut self) -> Result<Self> {
        let size = self.u16()?;
        self.section(size.into())
    }

    #[inline(always)]
    pub fn var_u64(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..10).map(|group| group * 7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(overlong_number())
    }

    #[inline(always)]
    pub(super) fn var_u32(&mut self) -> Result<u32> {
        u32::try_from(self.var_u64()?).map_err(|_| overlong_number())
    }

    /// UTF-8 after its length, as format 6 writes strings.
    pub(super) fn utf8(&mut self) -> Result<String> {
        let length = self.var_u32()? as usize;
        Ok(String::from_utf8_lossy(self.bytes(length)?).into_owned())
    }
}

#[cold]
fn cut_short() -> Error {
    damaged("a record ends before its last field")
}

#[cold]
fn overlong_number() -> Error {
    damaged("a number is too long for its field")
}
