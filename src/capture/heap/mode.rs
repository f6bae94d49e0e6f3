//! Chooses between a heap walk and a snapshot.

use serde::{Deserialize, Serialize};

use super::{HeapOptions, walk_graph};
use crate::{
    clr::Runtime,
    context::Context,
    error::{ErrorKind, Result},
    heap::Graph,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum HeapCapture {
    #[default]
    Walk,
    Snapshot,
    Auto,
}

/// Called for each attempt at a snapshot, while its memory can be read.
pub(crate) type Inspector<'a> = &'a dyn Fn(Runtime, &Graph) -> Result<()>;

pub(crate) struct CapturedHeap {
    pub graph: Graph,
    /// Never `Auto`.
    pub mode: HeapCapture,
    pub reason: String,
}

pub(crate) fn collect_graph(
    options: &HeapOptions,
    mode: HeapCapture,
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<CapturedHeap> {
    let captured = |graph, mode, reason: &str| CapturedHeap {
        graph,
        mode,
        reason: reason.to_owned(),
    };
    let walk = |why: &str| {
        Ok(captured(
            walk_graph(options, context)?,
            HeapCapture::Walk,
            why,
        ))
    };
    if mode == HeapCapture::Walk {
        return walk("The mode is Walk.");
    }
    match take_snapshot(options, inspect, context) {
        Ok(graph) if mode == HeapCapture::Snapshot => {
            Ok(captured(graph, mode, "The mode is Snapshot."))
        }
        Ok(graph) => Ok(captured(
            graph,
            HeapCapture::Snapshot,
            "The process could be copied.",
        )),
        Err(error)
            if mode == HeapCapture::Auto
                && !matches!(
                    error.kind(),
                    ErrorKind::Cancelled | ErrorKind::NodeLimit | ErrorKind::ProcessExited
                ) =>
        {
            walk(&error.to_string())
        }
        Err(error) => Err(error),
    }
}

#[cfg(can_fork)]
use crate::capture::snapshot::take as take_snapshot;

#[cfg(not(can_fork))]
fn take_snapshot(_: &HeapOptions, _: Inspector<'_>, _: &Context) -> Result<Graph> {
    let message = "A snapshot cannot be taken: it needs Linux, on x64 or Arm64.";
    Err(crate::Error::new(ErrorKind::Unsupported, message))
}
