//! Chooses between a heap walk and a snapshot.

use serde::{Deserialize, Serialize};

use super::{HeapOptions, walk_graph};
use crate::{
    budget::MB,
    clr::Runtime,
    context::Context,
    error::{ErrorKind, Result},
    heap::Graph,
};

/// The major versions that snapshots are tested on.
pub(crate) const SNAPSHOT_RUNTIMES: [u32; 4] = [6, 8, 9, 10];

/// What a snapshot sets aside before it forks: for the helper, the page tables, and what the app
/// can rewrite between two looks at the copy.
pub(crate) fn snapshot_reserve(resident_bytes: u64) -> u64 {
    32 * MB + resident_bytes / 16
}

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
            "This process can copy itself.",
        )),
        Err(error)
            if mode == HeapCapture::Auto
                && !matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::NodeLimit) =>
        {
            walk(&error.to_string())
        }
        Err(error) => Err(error),
    }
}

#[cfg(linux_x64)]
use crate::capture::snapshot::take as take_snapshot;

#[cfg(not(linux_x64))]
fn take_snapshot(_: &HeapOptions, _: Inspector<'_>, _: &Context) -> Result<Graph> {
    let message = "A snapshot cannot be taken: it needs Linux x64.";
    Err(crate::Error::new(ErrorKind::Unsupported, message))
}
