//! Stands in for the tracker on systems that have no agent.

use std::time::Duration;

use crate::{
    capture::Peer,
    context::Context,
    error::{Error, ErrorKind, Result},
    heap::{Graph, Located},
    ipc::{ProcessInfo, Target},
};

pub(super) enum Owner {}

pub(super) fn start(target: &Target, _: Duration, _: &Context) -> Result<Owner> {
    target.locate()?;
    let message = "Tracking needs Linux, on x64 or Arm64.";
    Err(Error::new(ErrorKind::Unsupported, message))
}

pub(in crate::capture) async fn samples_at_random(_: &Peer, _: &Context) -> bool {
    false
}

pub(in crate::capture) enum Tracked {}

impl Tracked {
    pub async fn if_it_has_agent(_: &Peer, _: &ProcessInfo, _: &Context) -> Option<Self> {
        None
    }

    pub fn handles(&self) -> Vec<u64> {
        match *self {}
    }

    pub fn add_at(&self, _: &mut Graph, _: &Located<u64>, _: &Context) -> Result<()> {
        match *self {}
    }
}
