//! Counts a walk's objects by type, where there is no room for its graph.

use rustc_hash::FxHashMap;

use super::WalkReader;
use crate::{
    budget::{Budget, Charge},
    error::{Error, ErrorKind, Result},
    events::heap::{Batch, HeapEvent, Node},
    heap::{Origin, Type, type_name},
};

pub(crate) struct Census {
    pub origin: Origin,
    pub types: Vec<Type>,
    /// The objects and the bytes of each of `types`.
    pub totals: Vec<(u64, u64)>,
}

pub(super) struct Tally {
    by_type: FxHashMap<u64, (u64, u64)>,
    /// The references that objects declared, less those that arrived.
    references_due: u64,
    charge: Charge,
    outcome: Result<()>,
}

impl Tally {
    pub fn new(budget: &Budget) -> Self {
        Self {
            by_type: FxHashMap::default(),
            references_due: 0,
            charge: budget.charge(),
            outcome: Ok(()),
        }
    }

    pub fn add(&mut self, event: &HeapEvent<'_>) {
        match event {
            HeapEvent::Nodes(batch) if self.outcome.is_ok() => {
                self.outcome = self.count(batch.clone());
            }
            HeapEvent::Edges(batch) => {
                self.references_due = self.references_due.wrapping_sub(batch.remaining.into());
            }
            _ => {}
        }
    }

    fn count(&mut self, batch: Batch<'_, Node>) -> Result<()> {
        for node in batch {
            let node = node?;
            self.references_due = self.references_due.wrapping_add(node.edge_count);
            if let Some((count, bytes)) = self.by_type.get_mut(&node.type_id) {
                (*count, *bytes) = (*count + 1, bytes.saturating_add(node.size));
            } else {
                self.charge.grow_for::<Type>(0)?;
                self.by_type.insert(node.type_id, (1, node.size));
            }
        }
        Ok(())
    }
}

impl WalkReader {
    /// A reader to end with `into_census`.
    pub fn counting(budget: &Budget) -> Self {
        Self {
            only_counts: true,
            ..Self::new(budget, None)
        }
    }

    /// The caller has checked that the stream lost no events.
    pub fn into_census(mut self) -> Result<Census> {
        let walk = self.walk.take().filter(|walk| walk.complete);
        let Some(tally) = walk.and_then(|walk| walk.tally) else {
            return Err(self.no_walk());
        };
        self.names_failure.take().map_or(tally.outcome, Err)?;
        if tally.references_due != 0 {
            let message = "The heap walk's objects declare other references than arrived.";
            return Err(Error::new(ErrorKind::Inconsistent, message));
        }
        let entry = |(id, total)| {
            let (name, module) = self.describe(id);
            let id = Some(id);
            (
                Type {
                    fields: Vec::new(),
                    id,
                    name,
                    module,
                },
                total,
            )
        };
        let (types, totals): (Vec<Type>, _) = tally.by_type.into_iter().map(entry).unzip();
        let origin = Origin {
            pid: self.header.map_or(0, |header| header.process_id),
            warnings: type_name::unnamed_warning(&types).into_iter().collect(),
            ..Origin::default()
        };
        Ok(Census {
            origin,
            types,
            totals,
        })
    }
}
