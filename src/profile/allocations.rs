//! Sums allocation samples by type, heap and stack.

use rustc_hash::FxHashMap;

use super::frames::StackId;
use crate::{
    budget::{Budget, Charge},
    events::allocation::{AllocationSample, ObjectHeap},
};

const OVERFLOW: &str = "[types past the memory budget]";
/// What a frame's name takes in a report.
const FRAME_TEXT_BYTES: usize = 200;

#[derive(Clone, Copy, Default, serde::Serialize)]
pub(crate) struct Allocated {
    pub bytes: u64,
    pub samples: u64,
}

impl Allocated {
    pub fn add(&mut self, more: Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.samples += more.samples;
    }
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Site {
    pub type_name: String,
    pub heap: ObjectHeap,
    pub stack: StackId,
}

pub(crate) struct Allocations {
    pub sites: FxHashMap<Site, Allocated>,
    pub(super) overflowed: bool,
    charge: Charge,
}

impl Allocations {
    pub(super) fn new(budget: &Budget) -> Self {
        Self {
            sites: FxHashMap::default(),
            overflowed: false,
            charge: budget.charge(),
        }
    }

    pub(super) fn add(&mut self, sample: AllocationSample, stack: StackId, depth: usize) {
        let AllocationSample {
            heap,
            bytes,
            type_name,
        } = sample;
        let text = 3 * type_name.len() + depth * FRAME_TEXT_BYTES;
        let mut site = Site {
            type_name,
            heap,
            stack,
        };
        if !self.sites.contains_key(&site)
            && self.charge.grow_for::<(Site, Allocated)>(text).is_err()
        {
            (site.type_name, site.stack) = (OVERFLOW.to_owned(), StackId::EMPTY);
            self.overflowed = true;
        }
        self.sites
            .entry(site)
            .or_default()
            .add(Allocated { bytes, samples: 1 });
    }
}
