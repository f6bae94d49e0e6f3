//! Stands in for the timer on systems that have no agent.

use super::Peer;
use crate::{
    budget::Budget,
    context::Context,
    error::{Error, ErrorKind, Result},
    nettrace::{Event, Inserter, Sink},
};

pub(super) enum Timer {}

pub(super) fn attach(_: &Peer, _: &Budget, _: &Context) -> Result<Timer> {
    let message = "The timer needs Linux, on x64 or Arm64. The runtime's sampler does not.";
    Err(Error::new(ErrorKind::Unsupported, message))
}

impl Timer {
    pub fn new(attached: Self) -> Result<Self> {
        match attached {}
    }

    pub fn begin(&mut self, _: &mut Inserter) {}

    pub fn is_running(&self) -> bool {
        false
    }

    pub fn ask_to_stop(&self) {}

    pub async fn receive(&mut self) {}

    pub fn add_due(&mut self, _: &mut Inserter) {}

    pub fn yield_to_rundown(&mut self, _: &mut Inserter) {}

    pub fn add_rest(&mut self, _: &mut Inserter) {}

    pub fn add_names(&self, _: &mut Inserter) {}
}

impl Sink for Timer {
    fn event(&mut self, _: &Event<'_>) -> Result<()> {
        match *self {}
    }
}
