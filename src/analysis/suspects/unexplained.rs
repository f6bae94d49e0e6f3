//! The growth that no suspect or note accounts for.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Holding, Scene};
use crate::{
    analysis::{
        holders::{FamilyId, LARGE_GROWTH_BYTES},
        naming::Path,
    },
    error::Result,
};

const SHOWN_TYPES: usize = 3;
const SHOWN_PATHS: usize = 2;
/// The objects of a type whose paths are read. They tell a share to within a few percent.
const SAMPLE: u64 = 200;

#[derive(Clone, Debug, Default)]
pub(crate) struct Unexplained {
    pub bytes: u64,
    /// The one that gained most is first.
    pub types: Vec<GrownType>,
}

#[derive(Clone, Debug)]
pub(crate) struct GrownType {
    pub name: String,
    pub gained_bytes: u64,
    /// Where most growth is unexplained: the paths of its objects, old and new, each with its share
    /// of their bytes.
    pub paths: Vec<(Vec<String>, f64)>,
}

impl Scene<'_> {
    pub(super) fn unexplained(&self, shown: &[&Holding]) -> Result<Unexplained> {
        let mut rest: Vec<u64> = self.measured.gained.iter().map(|gain| gain.bytes).collect();
        for share in shown.iter().flat_map(|holding| &holding.1) {
            rest[share.family as usize] =
                rest[share.family as usize].saturating_sub(share.gained_bytes);
        }
        let bytes: u64 = rest.iter().sum();
        let is_most = bytes >= LARGE_GROWTH_BYTES && bytes * 2 > self.measured.gained_bytes();
        let mut largest: Vec<(FamilyId, u64)> = (0..).zip(rest).filter(|it| it.1 > 0).collect();
        let name = |family: FamilyId| &self.holders.families[family].class.name;
        largest.sort_unstable_by_key(|&(family, bytes)| (Reverse(bytes), name(family)));
        let mut types = Vec::new();
        // Beside the largest, a type with under a tenth is no lead.
        for (family, gained_bytes) in largest.into_iter().take(SHOWN_TYPES) {
            let is_lead = is_most && (types.is_empty() || gained_bytes * 10 >= bytes);
            types.push(GrownType {
                name: name(family).clone(),
                gained_bytes,
                paths: if is_lead {
                    self.fullest_paths(family, shown)?
                } else {
                    Vec::new()
                },
            });
        }
        Ok(Unexplained { bytes, types })
    }

    fn fullest_paths(
        &self,
        family: FamilyId,
        shown: &[&Holding],
    ) -> Result<Vec<(Vec<String>, f64)>> {
        let (holders, graph) = (self.holders, self.holders.graph);
        let objects = (0..graph.node_count()).filter(|&node| {
            holders.families.id(node) == family
                && !shown.iter().any(|it| self.measured.holds(&it.0, node))
        });
        let bytes: u64 = objects.clone().map(|node| graph.shape(node).bytes()).sum();
        // One object for each so many bytes. The stride is odd, to keep no step with their sizes.
        let (stride, mut passed) = ((bytes / SAMPLE) | 1, 0);
        let mut hits = FxHashMap::<Vec<String>, u64>::default();
        for (step, node) in objects.enumerate() {
            self.work.cancel.check_at(step)?;
            let before = passed / stride;
            passed += graph.shape(node).bytes();
            if passed / stride > before {
                let way = holders.way_to(node);
                *hits
                    .entry(Path::new(holders, &way, &[]).outline())
                    .or_default() += passed / stride - before;
            }
        }
        let mut hits: Vec<_> = hits.into_iter().collect();
        hits.sort_unstable_by(|one, other| other.1.cmp(&one.1).then_with(|| one.0.cmp(&other.0)));
        let share = |(path, hits)| (path, hits as f64 / (bytes / stride) as f64);
        Ok(hits.into_iter().take(SHOWN_PATHS).map(share).collect())
    }
}
