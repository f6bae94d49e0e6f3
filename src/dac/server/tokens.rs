//! What the metadata tokens in IL stand for.

use super::{
    abi::IMetaDataImport,
    com::{self, MetadataList},
};
use crate::limits::{CLR_TOKEN_DEPTH, CLR_TOKEN_UNITS};

/// A token's high byte, by ECMA-335 II.22.
const TYPE_REF: u32 = 0x01;
const TYPE_DEF: u32 = 0x02;
const FIELD: u32 = 0x04;
const METHOD_DEF: u32 = 0x06;
const MEMBER_REF: u32 = 0x0A;
const TYPE_SPEC: u32 = 0x1B;
const METHOD_SPEC: u32 = 0x2B;
const USER_STRING: u32 = 0x70;

const PRIMITIVES: [&str; 14] = [
    "void", "bool", "char", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64",
    "uint64", "float32", "float64", "string",
];

pub(super) fn name(metadata: IMetaDataImport, token: u32) -> Option<String> {
    name_within(metadata, token, CLR_TOKEN_DEPTH)
}

fn name_within(metadata: IMetaDataImport, token: u32, depth: u32) -> Option<String> {
    let (mut owner, depth) = (0, depth.checked_sub(1)?);
    if token >> 24 == TYPE_SPEC {
        let (mut start, mut length) = (std::ptr::null(), 0);
        metadata.GetTypeSpecFromToken(token, &mut start, &mut length)?;
        // SAFETY: a signature is bytes that the metadata keeps.
        let signature = (!start.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(start, length as usize) })?;
        return signature_type(metadata, &mut signature.iter().copied(), depth);
    }
    if token >> 24 == METHOD_SPEC {
        metadata.second().GetMethodSpecProps(token, &mut owner)?;
        return name_within(metadata, owner, depth);
    }
    let name = com::text(CLR_TOKEN_UNITS, |name| {
        let name = MetadataList(name);
        match token >> 24 {
            TYPE_REF => metadata.GetTypeRefProps(token, &mut 0, name),
            TYPE_DEF => metadata.GetTypeDefProps(token, name),
            FIELD => metadata.GetFieldProps(token, &mut owner, name),
            METHOD_DEF => metadata.GetMethodProps(token, &mut owner, name),
            MEMBER_REF => metadata.GetMemberRefProps(token, &mut owner, name),
            USER_STRING => metadata.GetUserString(token, name),
            _ => None,
        }
    })?;
    if token >> 24 == USER_STRING {
        return Some(format!("{name:?}"));
    }
    let owner = name_within(metadata, owner, depth).filter(|_| owner != 0);
    Some(owner.map(|owner| owner + "::").unwrap_or_default() + &name)
}

/// A type in a signature, as ECMA-335 II.23.2 encodes it.
fn signature_type(
    metadata: IMetaDataImport,
    bytes: &mut dyn Iterator<Item = u8>,
    depth: u32,
) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    Some(match bytes.next()? {
        primitive @ 0x01..=0x0E => PRIMITIVES[usize::from(primitive) - 1].to_owned(),
        0x0F => signature_type(metadata, bytes, depth)? + "*",
        0x11 | 0x12 => {
            let coded = compressed(bytes)?;
            let table = [TYPE_DEF, TYPE_REF, TYPE_SPEC].get(coded as usize & 3)?;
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
