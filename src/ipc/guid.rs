//! The ids of runtimes and profilers.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::error::{Error, Result};

/// Laid out as in memory, which is also how the protocol sends it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Guid(pub [u8; 16]);

impl Guid {
    pub fn parse(text: &str) -> Result<Self> {
        let digits = text.trim_matches(['{', '}']).replace('-', "");
        match u128::from_str_radix(&digits, 16) {
            Ok(number) if digits.len() == 32 && !digits.starts_with('+') => {
                Ok(Self(swap_fields(number.to_be_bytes())))
            }
            _ => Err(Error::invalid_argument(format!("{text:?} is not a GUID."))),
        }
    }
}

/// The first three fields are little-endian in memory, and big-endian in text.
fn swap_fields(mut bytes: [u8; 16]) -> [u8; 16] {
    for field in [0..4, 4..6, 6..8] {
        bytes[field].reverse();
    }
    bytes
}

impl fmt::Display for Guid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, byte) in swap_fields(self.0).into_iter().enumerate() {
            let dash = if matches!(index, 4 | 6 | 8 | 10) {
                "-"
            } else {
                ""
            };
            write!(formatter, "{dash}{byte:02x}")?;
        }
        Ok(())
    }
}

impl Serialize for Guid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}
