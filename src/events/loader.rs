//! Modules, as they load and as rundown lists them.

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
