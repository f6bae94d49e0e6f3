//! What the metadata tokens in IL stand for.

use super::com::{self, Iid, Interface, out};
use crate::limits::{CLR_TOKEN_DEPTH, CLR_TOKEN_UNITS};

const METADATA_IMPORT_2: Iid = Iid(0xFCE5EFA0_8BBA_4F8E_A036_8F2022B08466);
const PRIMITIVES: [&str; 14] = [
    "void", "bool", "char", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
    "uint64", "float32", "float64", "string",
];

pub(super) fn name(metadata: Interface, token: u32) -> Option<String> {
    name_within(metadata, token, CLR_TOKEN_DEPTH)
}

fn name_within(metadata: Interface, token: u32, depth: u32) -> Option<String> {
    let (mut units, mut owner, depth) = (
        [0u16; CLR_TOKEN_UNITS as usize],
        0u32,
        depth.checked_sub(1)?,
    );
    let (token_argument, buffer) = (u64::from(token), out(&mut units));
    // SAFETY: each slot is the `Get…Props` of the token's table, or `GetUserString`, and takes null
    // for the results that are not wanted. A signature is bytes that the metadata keeps.
    unsafe {
        match token >> 24 {
            0x01 => metadata.call(14, &[token_argument, 0, buffer, CLR_TOKEN_UNITS])?,
            0x02 => metadata.call(12, &[token_argument, buffer, CLR_TOKEN_UNITS])?,
            0x04 => metadata.call(
                57,
                &[token_argument, out(&mut owner), buffer, CLR_TOKEN_UNITS],
            )?,
            0x06 => metadata.call(
                30,
                &[token_argument, out(&mut owner), buffer, CLR_TOKEN_UNITS],
            )?,
            0x0A => metadata.call(
                31,
                &[token_argument, out(&mut owner), buffer, CLR_TOKEN_UNITS],
            )?,
            0x1B => {
                let (mut start, mut length) = (std::ptr::null::<u8>(), 0u32);
                metadata.call(44, &[token_argument, out(&mut start), out(&mut length)])?;
                let signature =
                    std::slice::from_raw_parts(start.as_ref().map(|_| start)?, length as usize);
                return signature_type(metadata, &mut signature.iter().copied(), depth);
            }
            0x2B => {
                metadata
                    .query(&METADATA_IMPORT_2)?
                    .call(67, &[token_argument, out(&mut owner)])?;
                return name_within(metadata, owner, depth);
            }
            0x70 => {
                metadata.call(
                    47,
                    &[token_argument, buffer, CLR_TOKEN_UNITS - 1, out(&mut 0u32)],
                )?;
                return Some(format!("{:?}", com::text(&units)));
            }
            _ => return None,
        };
    }
    let owner = name_within(metadata, owner, depth).filter(|_| owner != 0);
    Some(owner.map(|owner| owner + "::").unwrap_or_default() + &com::text(&units))
}

/// A type in a signature, as ECMA-335 II.23.2 encodes it.
fn signature_type(
    metadata: Interface,
    bytes: &mut dyn Iterator<Item = u8>,
    depth: u32,
) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    Some(match bytes.next()? {
        primitive @ 0x01..=0x0E => PRIMITIVES[usize::from(primitive) - 1].to_owned(),
        0x0F => signature_type(metadata, bytes, depth)? + "*",
        0x11 | 0x12 => {
            let coded = compressed(bytes)?;
            let table = [0x02, 0x01, 0x1B].get(coded as usize & 3)?;
            name_within(metadata, table << 24 | coded >> 2, depth)?
        }
        0x13 => format!("!{}", compressed(bytes)?),
        0x15 => {
            let generic = signature_type(metadata, bytes, depth)?;
            let arguments = (0..compressed(bytes)?).map(|_| signature_type(metadata, bytes, depth));
            format!(
                "{generic}<{}>",
                arguments.collect::<Option<Vec<_>>>()?.join(",")
            )
        }
        0x18 => "native int".to_owned(),
        0x19 => "native uint".to_owned(),
        0x1C => "object".to_owned(),
        0x1D => signature_type(metadata, bytes, depth)? + "[]",
        0x1E => format!("!!{}", compressed(bytes)?),
        _ => return None,
    })
}

fn compressed(bytes: &mut dyn Iterator<Item = u8>) -> Option<u32> {
    let (first, more) = match bytes.next()? {
        first @ ..0x80 => (first, 0),
        first @ ..0xC0 => (first & 0x3F, 1),
        first => (first & 0x1F, 3),
    };
    (0..more).try_fold(u32::from(first), |value, _| {
        Some(value << 8 | u32::from(bytes.next()?))
    })
}
