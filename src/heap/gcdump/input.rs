//! The format's primitives, for reading. Every count is checked against the bytes that are left.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use bytemuck::Pod;

use super::tag;
use crate::{
    budget::{Budget, Charge},
    column::Column,
    error::{Error, Result},
};

pub(super) fn damaged(part: &str) -> Error {
    Error::malformed(format!(
        "The file is damaged in {part}. Copy or capture it again."
    ))
}

#[derive(Default)]
pub(super) struct ObjectType {
    pub name: String,
    pub version: i32,
    pub oldest_reader: i32,
}

pub(super) struct Input<'a> {
    file: BufReader<File>,
    path: &'a Path,
    pub position: u64,
    pub length: u64,
    /// Pays for the strings that were read.
    pub charge: Charge,
}

impl<'a> Input<'a> {
    pub fn new(file: File, path: &'a Path, budget: &Budget) -> Result<Self> {
        let metadata = (file.metadata()).map_err(|error| Error::file("read", path, &error))?;
        Ok(Self {
            file: BufReader::with_capacity(64 << 10, file),
            path,
            position: 0,
            length: metadata.len(),
            charge: budget.charge(),
        })
    }

    fn require(&self, bytes: u64) -> Result<()> {
        if bytes > self.length.saturating_sub(self.position) {
            return Err(damaged("a length"));
        }
        Ok(())
    }

    pub fn seek(&mut self, position: u64) -> Result<()> {
        self.position = position;
        let moved = self.file.seek(SeekFrom::Start(position)).map(drop);
        moved.map_err(|error| Error::file("read", self.path, &error))
    }

    #[inline]
    pub fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.require(buffer.len() as u64)?;
        self.position += buffer.len() as u64;
        (self.file.read_exact(buffer)).map_err(|error| Error::file("read", self.path, &error))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_le_bytes)
    }

    #[inline]
    pub fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub fn f32(&mut self) -> Result<f32> {
        self.array().map(f32::from_le_bytes)
    }

    /// A count of items that take at least `item_size` bytes each.
    pub fn count(&mut self, item_size: u64) -> Result<usize> {
        let count = u32::try_from(self.i32()?).map_err(|_| damaged("a count"))?;
        self.require(u64::from(count) * item_size)?;
        Ok(count as usize)
    }

    /// A count, and that many little-endian items.
    pub fn column<T: Pod>(&mut self, budget: &Budget) -> Result<Column<T>> {
        let mut column = Column::zeroed(self.count(size_of::<T>() as u64)?, budget)?;
        self.fill(bytemuck::cast_slice_mut(&mut column))?;
        Ok(column)
    }

    /// The null string reads as empty.
    pub fn string(&mut self) -> Result<String> {
        let length = u64::try_from(self.i32()?).unwrap_or(0);
        self.require(length)?;
        // Two bytes a unit here, and up to three in the string.
        self.charge.grow(5 * length)?;
        let mut units = Vec::with_capacity(length as usize);
        for _ in 0..length {
            let first = u16::from(self.u8()?);
            let (mut unit, tails) = match first {
                ..0x80 => (first, 0),
                0x80..0xE0 => (first & 0x1F, 1),
                _ => (first & 0x0F, 2),
            };
            for _ in 0..tails {
                unit = unit << 6 | u16::from(self.u8()? & 0x3F);
            }
            units.push(unit);
        }
        let text = String::from_utf16_lossy(&units);
        self.charge.shrink(5 * length - text.len() as u64);
        Ok(text)
    }

    pub fn expect(&mut self, expected: u8, part: &str) -> Result<()> {
        if self.u8()? != expected {
            return Err(damaged(part));
        }
        Ok(())
    }

    /// Reads an object's opening. `None` is the null object.
    pub fn begin_object(&mut self) -> Result<Option<ObjectType>> {
        if self.u8()? == tag::NULL {
            return Ok(None);
        }
        let mut found = ObjectType::default();
        if self.u8()? != tag::BEGIN_OBJECT {
            let _position_of_earlier_type = self.i32()?;
            return Ok(Some(found));
        }
        self.expect(tag::NULL, "an object's type")?;
        (found.version, found.oldest_reader) = (self.i32()?, self.i32()?);
        found.name = self.string()?;
        self.expect(tag::END_OBJECT, "an object's type")?;
        Ok(Some(found))
    }
}

/// Reads the compact integers of the node records.
pub(super) struct Compact<'a>(pub &'a [u8]);

impl Compact<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<i32> {
        if let [byte @ ..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok(i32::from((byte << 1) as i8 >> 1));
        }
        let mut value = 0;
        for (index, &byte) in self.0.iter().take(5).enumerate() {
            value = match index {
                // The sign is the first group's top bit.
                0 => i32::from((byte << 1) as i8 >> 1),
                _ => value << 7 | i32::from(byte & 0x7F),
            };
            if byte < 0x80 {
                self.0 = &self.0[index + 1..];
                return Ok(value);
            }
        }
        Err(damaged("an object's record"))
    }
}
