//! Where the DAC is not supported, no helper starts.

use super::protocol::Request;
use crate::{
    error::{Error, ErrorKind, Result},
    image::{CoreFile, Install},
    work::Work,
};

pub(super) enum Helper {}

impl Helper {
    pub fn for_dump(_: &CoreFile, _: &Install, _: Work<'_>) -> Result<Self> {
        let message = "Dumps can be read only on Linux, on x64 and Arm64.";
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    pub fn send(&mut self, _: &Request) -> Result<()> {
        match *self {}
    }

    pub fn receive(&mut self, _: Work<'_>) -> Result<Result<Vec<u8>, &'static str>> {
        match *self {}
    }
}
