//! A first guess at the weight of each candidate, which picks those that are measured.

use std::cmp::Reverse;

use super::{Candidate, Form, Holders, Members, NO_FAMILY, subtrees::Subtrees};
use crate::{analysis::Work, error::Result, limits, parallel::side_by_side};

/// Each gets a bit of one word. Three captures of Roslyn had 19.
pub(super) const MEASURED: usize = u64::BITS as usize;
/// In one capture, a shorter chain is the way to a holder, as three scopes or two segments are.
const LEAST_CHAIN: u64 = 20;
/// In one capture, a candidate with less than this part of the heap adds little to any suspect.
const LEAST_SHARE_DIVISOR: u64 = 200;
const TIMER_QUEUE: &str = "System.Threading.TimerQueue";
const SAMPLE: usize = 16;
/// From here on a second thread saves more than it costs.
const PARALLEL_LINKS: usize = if cfg!(test) { 64 } else { 1 << 16 };

impl Holders<'_> {
    /// Keeps the `MEASURED` heaviest of the candidates.
    pub(super) fn heaviest(
        &self,
        mut candidates: Vec<Candidate>,
        work: Work<'_>,
    ) -> Result<Members> {
        let is_single = candidates.first().is_some_and(|it| it.series.len() == 1);
        // The runtime has a queue of timers for each processor, and the timers' own chains say more.
        candidates.retain(|it| {
            it.row.item == NO_FAMILY || !self.families[it.row.item].class.is(TIMER_QUEUE)
        });
        if !is_single && candidates.len() <= MEASURED {
            return self.gather(candidates, work);
        }
        candidates.retain(|it| {
            !is_single
                || !matches!(it.row.form, Form::Chain | Form::Nest)
                || it.items() >= LEAST_CHAIN
        });
        let (mut members, below) =
            side_by_side(|| self.gather(candidates, work), || self.bytes_below(work))?;
        let heap_bytes: u64 = self.families.all.iter().map(|it| it.total.bytes).sum();
        let mut weighed = Vec::new();
        for (index, candidate) in members.candidates.iter().enumerate() {
            work.cancel.check()?;
            let (sum, most) = self.weights(&members, index, &below)?;
            let storage = members
                .storage(index)
                .iter()
                .map(|&it| self.graph.shape(it).bytes());
            let bytes = sum + storage.sum::<u64>();
            // Where one item has most of the weight, the container is only the way to a holder.
            let is_spread = most * 2 <= bytes;
            let bytes = bytes + self.bytes_shared(&members, index, &below);
            if !is_single || is_spread && bytes >= heap_bytes / LEAST_SHARE_DIVISOR {
                weighed.push((
                    Reverse((bytes as f64 * candidate.new_share()) as u64),
                    index,
                ));
            }
        }
        weighed.sort_unstable();
        weighed.truncate(MEASURED);
        members.keep(weighed.into_iter().map(|(_, index)| index));
        Ok(members)
    }

    /// Of all the items, and of the heaviest.
    fn weights(&self, members: &Members, index: usize, below: &Subtrees) -> Result<(u64, u64)> {
        let candidate = &members.candidates[index];
        if !matches!(candidate.row.form, Form::Chain | Form::Nest) {
            return Ok(members
                .items(index, self)
                .map(|item| below.with_heaviest(item))
                .fold((0, 0), add));
        }
        let weigh = |links: &[u32]| {
            Ok(links
                .iter()
                .map(|&link| self.bytes_of_link(link, candidate, below))
                .fold((0, 0), add))
        };
        let links = members.nodes(index);
        if links.len() < PARALLEL_LINKS {
            return weigh(links);
        }
        let (early, late) = links.split_at(links.len() / 2);
        let (early, late) = side_by_side(|| weigh(early), || weigh(late))?;
        Ok(add(early, late))
    }

    /// What the items have each of their own but the forest reached by another way, as where two
    /// lists wrap the same buffers. The first items stand for all.
    fn bytes_shared(&self, members: &Members, index: usize, below: &Subtrees) -> u64 {
        if self.graph.origin.is_survey {
            return 0;
        }
        let (items, mut bytes, mut read) = (members.candidates[index].items(), 0, 0);
        for item in members.items(index, self).take(SAMPLE) {
            let targets = self
                .graph
                .references(item)
                .iter()
                .take(SAMPLE)
                .filter(|&&target| {
                    self.forest.parent(target) != Some(item)
                        && self.families.id(target) != self.families.id(item)
                        && self.families.of(target).total.count * 2 >= items
                });
            bytes += targets.map(|&target| below.of(target)).sum::<u64>();
            read += 1;
        }
        (bytes / read.max(1))
            .saturating_mul(items)
            .min(limits::HEAP_BYTES)
    }

    /// A member's subtree without the members in it. Those of a nest are further down, so there it
    /// is the member and its data.
    #[inline]
    fn bytes_of_link(&self, member: u32, candidate: &Candidate, below: &Subtrees) -> (u64, u64) {
        let children = self.graph.references(member).iter().filter(|&&child| {
            let is_own_weight = match candidate.row.form {
                Form::Nest => self.graph.references(child).is_empty(),
                _ => self.families.id(child) != candidate.row.item,
            };
            is_own_weight && self.forest.parent(child) == Some(member)
        });
        let (below, heaviest) = children
            .map(|&it| below.with_heaviest(it))
            .fold((0, 0), add);
        let bytes = self.graph.shape(member).bytes() + below;
        match self.graph.objects_in(member) {
            0 | 1 => (bytes, bytes),
            objects => (bytes, heaviest.max(bytes / objects)),
        }
    }
}

/// A sum, and the largest part of it.
#[inline]
fn add(one: (u64, u64), other: (u64, u64)) -> (u64, u64) {
    (one.0 + other.0, one.1.max(other.1))
}
