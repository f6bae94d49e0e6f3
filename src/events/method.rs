//! Where each method's code is, and which IL each part of it came from.

use super::RUNDOWN_PROVIDER;
use crate::{
    error::Result,
    nettrace::{Event, EventKind, Provider, put_utf16z},
};

/// The class under which we name code that is not the runtime's.
const NATIVE: &str = "[native]";
const IS_JITTED: u32 = 0x8;
const ON_STACK_REPLACEMENT_TIER: u32 = 5;

#[derive(Default)]
pub(crate) struct MethodCode {
    pub id: u64,
    pub module_id: u64,
    pub start: u64,
    pub size: u32,
    pub token: u32,
    /// `Namespace.Class.Method(arguments)`, as Microsoft's tools write it.
    pub name: String,
    /// How much of the name is its class's. 0 for native code.
    pub class_bytes: usize,
    /// It is entered from a loop of the method's earlier code, and takes over its frame.
    #[cfg_attr(not(can_fork), expect(dead_code))]
    pub replaces_frame: bool,
    /// Set when the event says that the code was just compiled, and so is no older.
    pub compiled_at: Option<i64>,
}

impl MethodCode {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        let compiled_at = match (event.metadata.known, event.metadata.event_id) {
            (Provider::Runtime, 143) => Some(event.timestamp),
            (Provider::Rundown, 143 | 144) => None,
            _ => return Ok(None),
        };
        let mut payload = event.payload();
        let (id, module_id) = (payload.u64()?, payload.u64()?);
        let (start, size) = (payload.u64()?, payload.u32()?);
        let (token, flags) = (payload.u32()?, payload.u32()?);
        let (class, method, signature) = (payload.utf16z()?, payload.utf16z()?, payload.utf16z()?);
        let arguments = signature.find('(').map_or("", |open| &signature[open..]);
        let (name, class_bytes) = match &*class {
            NATIVE => (method, 0),
            _ => (format!("{class}.{method}{arguments}"), class.len()),
        };
        Ok(Some(Self {
            id,
            module_id,
            start,
            size,
            token,
            name,
            class_bytes,
            replaces_frame: flags >> 7 & 7 == ON_STACK_REPLACEMENT_TIER,
            compiled_at,
        }))
    }
}

/// An event that names one byte of code.
#[cfg_attr(not(can_fork), expect(dead_code))]
pub(crate) fn rundown_of_address(address: u64, name: &str, module_id: u64) -> (EventKind, Vec<u8>) {
    let kind = EventKind {
        provider: RUNDOWN_PROVIDER,
        id: 144,
        version: 1,
        name: "",
    };
    let (size, token, runtime_instance) = (1, 0, 0u16);
    let mut bytes = [address, module_id, address].map(u64::to_le_bytes).concat();
    bytes.extend([size, token, IS_JITTED].map(u32::to_le_bytes).concat());
    for text in [NATIVE, name, "()"] {
        put_utf16z(&mut bytes, text);
    }
    bytes.extend(runtime_instance.to_le_bytes());
    (kind, bytes)
}

/// Rundown sends it just before the code that it is of.
pub(crate) struct IlMap {
    pub method_id: u64,
    /// Offsets into the code, in order, each with its offset into the IL.
    pub offsets: Box<[(u32, u32)]>,
}

impl IlMap {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if (event.metadata.known, event.metadata.event_id) != (Provider::Rundown, 150) {
            return Ok(None);
        }
        let mut payload = event.payload();
        let (method_id, _rejit_id, _extent) = (payload.u64()?, payload.u64()?, payload.u8()?);
        let length = 4 * usize::from(payload.u16()?);
        let mut list = || {
            Ok::<_, crate::Error>(
                payload
                    .bytes(length)?
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&it| u32::from_le_bytes(it)),
            )
        };
        let (il, code) = (list()?, list()?);
        // Those that are negative stand for a prolog, an epilog or no IL at all.
        let mut offsets: Box<[_]> = code.zip(il).filter(|it| it.1 as i32 >= 0).collect();
        offsets.sort_unstable();
        Ok(Some(Self { method_id, offsets }))
    }
}
