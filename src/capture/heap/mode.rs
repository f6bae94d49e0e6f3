//! Chooses between a heap walk, a snapshot and a survey.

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
    Survey,
    Auto,
}

/// What is made of a frozen copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Graph,
    Survey,
    WhicheverFits,
}

/// Called for each attempt at a snapshot, while its memory can be read.
pub(crate) type Inspector<'a> = &'a dyn Fn(Runtime, &Graph) -> Result<()>;

pub(crate) struct CapturedHeap {
    pub graph: Graph,
    /// Never `Auto`.
    pub mode: HeapCapture,
    pub reason: String,
}

/// With `allows_survey`, a survey stands in for a snapshot that does not fit.
pub(crate) fn collect_graph(
    options: &HeapOptions,
    (mode, allows_survey): (HeapCapture, bool),
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<CapturedHeap> {
    let walk = |why: &str| {
        Ok(CapturedHeap {
            graph: walk_graph(options, context)?,
            mode: HeapCapture::Walk,
            reason: why.to_owned(),
        })
    };
    let mut reading = match mode {
        HeapCapture::Walk => return walk("The mode is Walk."),
        HeapCapture::Survey => Reading::Survey,
        _ if allows_survey => Reading::WhicheverFits,
        _ => Reading::Graph,
    };
    let copied = take_snapshot(options, (&mut reading, inspect), context);
    let may_walk = |kind| match kind {
        ErrorKind::Cancelled | ErrorKind::NodeLimit | ErrorKind::ProcessExited => false,
        ErrorKind::Unsupported => true,
        // A small budget may hold a small heap's graph, and no helper.
        ErrorKind::OverBudget if options.budget_bytes.is_some() => true,
        // A survey was chosen since a graph would not fit, so a walk's pause would be for nothing.
        _ => reading != Reading::Survey,
    };
    let graph = match copied {
        Err(error) if mode == HeapCapture::Auto && may_walk(error.kind()) => {
            return walk(&error.to_string());
        }
        copied => copied?,
    };
    let (taken, reason) = match (graph.origin.is_survey, mode) {
        (true, HeapCapture::Survey) => (mode, "The mode is Survey."),
        (true, _) => (HeapCapture::Survey, "Its graph would not fit in memory."),
        (false, HeapCapture::Snapshot) => (mode, "The mode is Snapshot."),
        (false, _) => (HeapCapture::Snapshot, "The process could be copied."),
    };
    Ok(CapturedHeap {
        graph,
        mode: taken,
        reason: reason.to_owned(),
    })
}

#[cfg(can_fork)]
use crate::capture::snapshot::take as take_snapshot;

#[cfg(not(can_fork))]
fn take_snapshot(_: &HeapOptions, _: (&mut Reading, Inspector<'_>), _: &Context) -> Result<Graph> {
    let message = "A snapshot cannot be taken: it needs Linux, on x64 or Arm64.";
    Err(crate::Error::new(ErrorKind::Unsupported, message))
}
