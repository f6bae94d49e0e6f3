//! All of a heap, divided by the nearest object of the program's own above each object, and by the way
//! down from there. A region can grow where no single container does, as a list on each thread does.

use rustc_hash::FxHashMap;

use super::{Above, Holders, Step, families::hash};
use crate::{
    analysis::{Total, Work},
    budget::Charge,
    column::Column,
    error::Result,
};

/// What lies deeper, or comes when there are so many, counts with the region above it.
const MOST_DEPTH: usize = 12;
const MOST_REGIONS: usize = 200_000;

pub(crate) struct Region {
    /// The same in every capture.
    pub key: u64,
    pub total: Total,
    family: u64,
    above: Option<u32>,
}

pub(crate) struct Regions {
    pub all: Vec<Region>,
    pub of_node: Column<u32>,
    by_key: FxHashMap<u64, u32>,
    charge: Charge,
}

impl Regions {
    pub(super) fn new(holders: &Holders<'_>, work: Work<'_>) -> Result<Self> {
        let mut regions = Self {
            all: Vec::new(),
            of_node: Column::zeroed(holders.order.len(), work.budget)?,
            by_key: FxHashMap::default(),
            charge: work.budget.charge(),
        };
        for (step, &node) in holders.order.iter().enumerate() {
            work.cancel.check_at(step)?;
            let region = regions.place(holders, node)?;
            regions.of_node[node as usize] = region;
            regions.all[region as usize].total += holders.graph.shape(node).into();
        }
        Ok(regions)
    }

    fn place(&mut self, holders: &Holders<'_>, node: u32) -> Result<u32> {
        let (family, class) = (holders.families.of(node), holders.class_of(node));
        let is_anchor = class.is_library() || class.is_own_closure();
        let mut own_key = family.key;
        let (way, above) = match holders.forest.above(node) {
            Above::Root(root) if !is_anchor => {
                let twin = holders.roots.twin_number(root);
                (hash((root.kind, &root.name, twin)), None)
            }
            Above::Object(parent) if !is_anchor => {
                let above = self.of_node[parent as usize];
                let upwards =
                    || std::iter::successors(Some(above), |&it| self.all[it as usize].above);
                // A chain is one region. An array in an array is no link of one.
                let is_repeat = |&it: &u32| self.all[it as usize].family == family.key;
                if let Some(earlier) = upwards().find(is_repeat).filter(|_| !class.is_data) {
                    return Ok(earlier);
                }
                if upwards().count() >= MOST_DEPTH || self.all.len() >= MOST_REGIONS {
                    return Ok(above);
                }
                let owner = holders.class_of(parent);
                if (owner.is_collection || owner.is_collection_part) && class.is_data {
                    // A hash table's entries and buckets are one thing.
                    own_key = 0;
                }
                let step = Step {
                    node: parent,
                    below: Some(node),
                };
                let twin = (!owner.is_base).then(|| holders.twin_field(step)).flatten();
                let field = twin.map_or(1, |twin| twin.0);
                (hash((self.all[above as usize].key, field)), Some(above))
            }
            _ => (0, None),
        };
        let (key, next) = (hash((way, own_key)), self.all.len() as u32);
        let region = *self.by_key.entry(key).or_insert(next);
        if region == next {
            self.charge.grow_for::<(Region, u64, u32)>(0)?;
            self.all.push(Region {
                key,
                total: Total::default(),
                family: family.key,
                above,
            });
        }
        Ok(region)
    }

    pub(super) fn totals(&self) -> FxHashMap<u64, Total> {
        self.all.iter().map(|it| (it.key, it.total)).collect()
    }
}
