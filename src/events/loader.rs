//! Modules and assemblies, as they load and as rundown lists them.

use crate::{
    error::Result,
    nettrace::{Event, EventKind, Provider, put_utf16z},
};

pub(crate) struct Module {
    pub id: u64,
    pub path: String,
    /// It tells one build from another.
    pub pdb_guid: Option<[u8; 16]>,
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
        // After the path of a native image, and the runtime's instance.
        let guid = payload.utf16z().and_then(|_| payload.bytes(2 + 16));
        let pdb_guid = guid.ok().and_then(|it| it.last_chunk().copied());
        Ok(Some(Self { id, path, pdb_guid }))
    }
}

/// An event that lists any file as a module.
#[cfg_attr(not(can_fork), expect(dead_code))]
pub(crate) fn rundown_of_file(id: u64, path: &str) -> (EventKind, Vec<u8>) {
    let kind = EventKind {
        provider: super::RUNDOWN_PROVIDER,
        id: 154,
        version: 1,
        name: "",
    };
    let (assembly_id, flags, native_path_and_instance) = (id, 0, [0; 4]);
    let mut bytes = [id, assembly_id, flags].map(u64::to_le_bytes).concat();
    put_utf16z(&mut bytes, path);
    bytes.extend(native_path_and_instance);
    (kind, bytes)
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
