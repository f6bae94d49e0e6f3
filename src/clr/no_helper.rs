//! Where the DAC is not supported, no helper starts.

use std::path::Path;

use super::model::Query;
use crate::{
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
};

pub(super) fn serve_if_asked() {}

pub(super) enum Helper {}

impl Helper {
    pub fn start(_dump: &Path, _runtime_dir: &Path, _: &Cancel) -> Result<Self> {
        let message = "Dumps can be read only on Linux x64.";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    pub fn ask<T>(&mut self, _: &Query, _: &Cancel) -> Result<Result<T, String>> {
        match *self {}
    }
}
