//! The containers of a capture, as later captures know them: by three families and by counts. Its
//! size follows the number of types, and not of objects.

use rustc_hash::FxHashMap;

use super::Rooting;
use crate::analysis::Total;

/// Of each row. A leak soon outgrows all but a few of its like.
pub(super) const LISTED_CONTAINERS: usize = 16;
/// In a key, in place of a family.
pub(super) const ANY_FAMILY: u64 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Form {
    /// An array of references. It is a container for each family that it refers to.
    Array,
    Chain,
    Nest,
    Roots(Rooting),
    /// A large string or array, whose items are its bytes.
    Buffer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct RowKey {
    pub form: Form,
    pub owner: u64,
    pub storage: u64,
    pub item: u64,
}

/// All the containers of one form, owner, storage and item.
#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    pub containers: u64,
    pub items: u64,
    /// The largest first.
    pub largest: Vec<Container>,
}

#[derive(Clone, Debug)]
pub(super) struct Container {
    pub items: u64,
    pub storage_bytes: u64,
    /// How many it is the mean of: 1, unless a survey has counted several together.
    pub alike: u64,
    /// Its slots start chains, so their number is no limit to its items.
    pub has_buckets: bool,
    pub fingerprint: Vec<u32>,
}

impl Container {
    pub fn of(items: u64, storage_bytes: u64) -> Self {
        Self {
            items,
            storage_bytes,
            alike: 1,
            has_buckets: false,
            fingerprint: Vec::new(),
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Rows {
    pub(super) are_surveyed: bool,
    pub(super) families: FxHashMap<u64, Total>,
    pub(super) rows: FxHashMap<RowKey, Row>,
    pub(super) regions: FxHashMap<u64, Total>,
}

impl Rows {
    pub fn region(&self, key: u64) -> Total {
        self.regions.get(&key).copied().unwrap_or_default()
    }

    pub fn total_of(&self, family: &super::Family<'_>) -> Total {
        self.families.get(&family.key).copied().unwrap_or_default()
    }
}
