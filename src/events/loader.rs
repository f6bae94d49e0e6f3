//! Modules and assemblies, as they load and as rundown lists them.

use crate::{
    error::Result,
    nettrace::{Event, Provider},
};

pub(crate) struct Module {
    pub id: u64,
    pub path: String,
}

impl Module {
    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        let source = (event.metadata.known, event.metadata.event_id);
        let ((Provider::Runtime, 152) | (Provider::Rundown, 153 | 154)) = source else {
            return Ok(None);
        };
        let mut payload = event.payload();
        let id = payload.u64()?;
        // The assembly's id, flags, and a reserved field.
        payload.skip(8 + 4 + 4)?;
        let path = payload.utf16z()?;
        Ok(Some(Self { id, path }))
    }
}

/// As rundown lists it.
pub(crate) struct Assembly {
    pub id: u64,
    pub is_collectible: bool,
    pub name: String,
}

impl Assembly {
    const COLLECTIBLE: u32 = 0x8;

    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if (event.metadata.known, event.metadata.event_id) != (Provider::Rundown, 156) {
            return Ok(None);
        }
        let mut payload = event.payload();
        let id = payload.u64()?;
        // The ids of its domain and its binding.
        payload.skip(8 + 8)?;
        let is_collectible = payload.u32()? & Self::COLLECTIBLE != 0;
        let name = payload.utf16z()?;
        Ok(Some(Self {
            id,
            is_collectible,
            name,
        }))
    }

    pub fn is_unload(event: &Event<'_>) -> bool {
        (event.metadata.known, event.metadata.event_id) == (Provider::Runtime, 155)
    }
}
