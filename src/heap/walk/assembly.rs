//! Puts the batches of one walk together, and checks that none is missing.

use crate::{
    budget::Budget,
    cancel::Cancel,
    error::{Error, ErrorKind, Result},
    events::heap::{HeapEvent, RootEdge},
    heap::{Graph, GraphBuilder, RootKind},
};

pub(super) struct Assembly {
    budget: Budget,
    max_nodes: u64,
    /// Of the next batch of roots, dependent handles, objects and references.
    next_indices: [u32; 4],
    /// A session that starts inside someone else's walk sees only the end of it.
    pub has_gap: bool,
    pub objects: u64,
    references: u64,
    /// After a failure the walk is still counted, so that the error can say how big the heap is.
    builder: Result<GraphBuilder>,
}

impl Assembly {
    pub fn new(budget: &Budget, max_nodes: u64) -> Self {
        Self {
            budget: budget.clone(),
            max_nodes,
            next_indices: [0; 4],
            has_gap: false,
            objects: 0,
            references: 0,
            builder: Ok(GraphBuilder::new(budget)),
        }
    }

    /// Frees what was built.
    pub fn fail(&mut self, error: Error) {
        self.builder = Err(error);
    }

    pub fn add(&mut self, event: HeapEvent<'_>) {
        let position = match &event {
            HeapEvent::Roots(batch) => Some((0, batch.index)),
            HeapEvent::DependentHandles(batch) => Some((1, batch.index)),
            HeapEvent::Nodes(batch) => {
                self.objects += u64::from(batch.remaining);
                Some((2, batch.index))
            }
            HeapEvent::Edges(batch) => {
                self.references += u64::from(batch.remaining);
                Some((3, batch.index))
            }
            HeapEvent::Statics(_) | HeapEvent::Types(_) => None,
        };
        if let Some((kind, index)) = position {
            self.has_gap |= self.next_indices[kind] != index;
            self.next_indices[kind] = index.wrapping_add(1);
        }
        if self.has_gap || self.objects > self.max_nodes {
            self.fail(Cancel::error());
        }
        if let Ok(builder) = &mut self.builder
            && let Err(error) = append(builder, event)
        {
            self.fail(error);
        }
    }

    pub fn finish(
        self,
        describe: impl FnMut(u64) -> (String, String),
        cancel: &Cancel,
    ) -> Result<Graph> {
        crate::heap::check_node_limit(self.objects, Some(self.max_nodes))?;
        let needed = GraphBuilder::bytes_needed(self.objects, self.references);
        let built = (self.builder).and_then(|builder| builder.finish(describe, cancel));
        built.map_err(|error| {
            // The builder is gone, so what is still charged is the caller's.
            let needed = needed + self.budget.used();
            match error.kind() {
                ErrorKind::OverBudget if needed > self.budget.limit() => {
                    self.budget.exceeded("about", needed)
                }
                _ => error,
            }
        })
    }
}

#[inline(never)]
fn append(builder: &mut GraphBuilder, event: HeapEvent<'_>) -> Result<()> {
    match event {
        HeapEvent::Nodes(mut batch) => batch.try_for_each(|node| {
            let node = node?;
            builder.object(node.address, node.type_id, node.size, node.edge_count)
        }),
        HeapEvent::Edges(mut batch) => batch.try_for_each(|edge| builder.reference(edge?.target)),
        HeapEvent::Roots(mut batch) => batch.try_for_each(|root| {
            let root = root?;
            root_kind(&root).map_or(Ok(()), |kind| builder.root(root.address, kind, None))
        }),
        HeapEvent::DependentHandles(mut batch) => batch.try_for_each(|handle| {
            handle.and_then(|handle| builder.dependent_handle(handle.key, handle.value))
        }),
        HeapEvent::Statics(mut batch) => batch.try_for_each(|found| {
            let found = found?;
            let kind = match found.per_thread {
                true => RootKind::ThreadStatic,
                false => RootKind::Static,
            };
            builder.root(found.address, kind, Some(found.field))
        }),
        HeapEvent::Types(_) => Ok(()),
    }
}

fn root_kind(root: &RootEdge) -> Option<RootKind> {
    let has = |flag| root.flags & flag != 0;
    Some(match root.kind {
        _ if has(RootEdge::WEAK) || root.address == 0 => return None,
        RootEdge::KIND_STACK => RootKind::Stack,
        RootEdge::KIND_FINALIZER => RootKind::FinalizerQueue,
        RootEdge::KIND_HANDLE if has(RootEdge::REFERENCE_COUNTED) => RootKind::Interop,
        RootEdge::KIND_HANDLE if has(RootEdge::PINNING) => RootKind::PinnedHandle,
        RootEdge::KIND_HANDLE => RootKind::StrongHandle,
        _ => RootKind::Other,
    })
}
