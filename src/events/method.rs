//! Where each method's code is.

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

pub(crate) struct MethodCode {
    pub module_id: u64,
    pub start: u64,
    pub size: u32,
    /// `Namespace.Class.Method(arguments)`, as Microsoft's tools write it.
    pub name: String,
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
        let (_method_id, module_id) = (payload.u64()?, payload.u64()?);
        let (start, size) = (payload.u64()?, payload.u32()?);
        let (_token, _flags) = (payload.u32()?, payload.u32()?);
        let (class, method, signature) = (payload.utf16z()?, payload.utf16z()?, payload.utf16z()?);
        let arguments = signature.find('(').map_or("", |open| &signature[open..]);
        Ok(Some(Self {
            module_id,
            start,
            size,
            name: format!("{class}.{method}{arguments}"),
            compiled_at,
        }))
    }
}
