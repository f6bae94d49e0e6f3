//! A graph, with the analyses that have been run on it so far.

use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::sync::OnceCell;

use super::{
    Classes, Retained, Total, Work,
    paths::{Folding, RootPaths},
    totals_by_type,
};
use crate::{
    error::{Result, Warning, WarningKind},
    heap::{Graph, RootKind},
    parallel::side_by_side,
};

/// An analysis that fails or is cancelled leaves nothing behind, and can be asked for again.
pub(crate) struct Heap {
    pub graph: Graph,
    /// What the retained sizes and the paths take, once a request has made both.
    pub cached_bytes: AtomicU64,
    classes: OnceCell<Classes>,
    retained: OnceCell<Retained>,
    paths: OnceCell<RootPaths>,
}

impl Heap {
    pub fn new(graph: Graph) -> Self {
        Self {
            graph,
            cached_bytes: AtomicU64::new(0),
            classes: OnceCell::new(),
            retained: OnceCell::new(),
            paths: OnceCell::new(),
        }
    }

    pub fn held_bytes(&self) -> u64 {
        self.graph.budget.used() + self.cached_bytes.load(Ordering::Relaxed)
    }

    pub fn classes(&self) -> &Classes {
        self.classes.get_or_init(|| Classes::new(&self.graph))
    }

    pub fn retained(&self, work: Work<'_>) -> Result<&Retained> {
        self.retained
            .get_or_try_init(|| Retained::new(&self.graph, work))
    }

    pub fn retained_if_known(&self) -> Option<&Retained> {
        self.retained.get()
    }

    pub fn paths(&self, work: Work<'_>) -> Result<&RootPaths> {
        self.paths
            .get_or_try_init(|| RootPaths::new(&self.graph, self.classes(), Folding::Whole, work))
    }

    /// Both at once, on two threads: neither needs the other.
    pub fn retained_and_paths(&self, work: Work<'_>) -> Result<(&Retained, &RootPaths)> {
        side_by_side(|| self.retained(work), || self.paths(work))
    }

    /// Every heap has a few such values of the framework's, which change no figure that matters.
    /// `bytes_on` gives what hangs on an object.
    pub fn weak_table_warning(&self, bytes_on: impl Fn(u32) -> u64) -> Option<Warning> {
        let graph = &self.graph;
        let values = graph
            .roots
            .iter()
            .filter(|root| root.kind == RootKind::DependentHandle);
        let bytes: u64 = values.clone().map(|root| bytes_on(root.node)).sum();
        let whole: Total = totals_by_type(graph).into_iter().sum();
        let is_own = |node| self.classes().of_node(graph, node).is_own;
        let matters = values.clone().any(|root| is_own(root.node)) || bytes > whole.bytes / 100;
        let message = format!(
            "The file does not say which keys own {} ConditionalWeakTable values ({bytes} bytes), so \
             those keys retain more than is shown. `dotnet-introspect gcdump collect` keeps the link.",
            values.count()
        );
        (matters && graph.dependent_edges.is_empty())
            .then(|| Warning::new(WarningKind::WeakTableKeysLost, message))
    }
}
