//! Candidates that hold the same objects are one suspect: a cache and its index, or a list and the
//! lists within its items.

use std::cmp::Reverse;

use super::{
    Candidate, Form, Holders, Members, Rooting, THREAD,
    containers::NO_FAMILY,
    reach::{Mask, Reach},
};
use crate::{
    analysis::{Total, Work},
    error::Result,
    heap::RootKind,
};

/// A leader reaches nearly all that the widest member does.
const LEADER_REACH: f64 = 0.8;
/// A member that reaches less of the group's objects than this is not worth naming.
const SHOWN_REACH: f64 = 0.1;
/// How far above a container the program's own class still makes it the program's.
const NEAR_STEPS: usize = 10;

/// More roots to one class for each new thread are a leak of their own.
const ROOTS_OF_A_THREAD: u64 = 16;

pub(crate) struct Group {
    /// Indices of candidates, the best to name the group first.
    pub members: Vec<usize>,
    /// How many of the first members would do as well.
    pub leaders: usize,
    /// One member for each way in which its objects are held.
    pub holders: Vec<usize>,
    pub(super) mask: Mask,
}

/// The bytes that hang on each set of candidates, weighed by how much of their family is new.
struct Weights(Vec<(Mask, f64)>);

impl Weights {
    fn shared(&self, one: Mask, other: Mask) -> f64 {
        let on_both = self
            .0
            .iter()
            .filter(|cell| cell.0 & one != 0 && cell.0 & other != 0);
        on_both.map(|cell| cell.1).sum()
    }
}

impl Holders<'_> {
    /// `gained` is by family. The widest group is first.
    pub(super) fn groups(
        &self,
        members: &Members,
        reach: &Reach,
        gained: &[Total],
        work: Work<'_>,
    ) -> Result<Vec<Group>> {
        let candidates = &members.candidates;
        let weights = reach
            .cells
            .chunk_by(|one, other| one.0 == other.0)
            .map(|cells| {
                let weighed = cells.iter().map(|&(_, family, total)| {
                    let of_family = self.families[family].total.bytes.max(1);
                    total.bytes as f64 * gained[family as usize].bytes as f64 / of_family as f64
                });
                (cells[0].0, weighed.sum())
            });
        let weights = Weights(weights.collect());
        let widths: Vec<f64> = (0..candidates.len())
            .map(|it| weights.shared(1 << it, 1 << it))
            .collect();

        // A nest is the weakest sign of a holder, and may span several, so it takes what is left.
        // Threads come first, for their stacks to join them.
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by_key(|&it| {
            let candidate = &candidates[it];
            (
                candidate.row.form == Form::Nest,
                !self.are_threads(candidate),
                Reverse(widths[it] as u64),
            )
        });
        let mut groups = Vec::<Group>::new();
        for index in order {
            work.cancel.check()?;
            let affinity = |group: &Group| {
                let is_alike = |&other: &usize| {
                    let (one, other) = (&candidates[index], &candidates[other]);
                    one.is_one_holder_with(other)
                        || self.are_threads(other) && is_of_threads(one, other)
                };
                match group.members.iter().any(is_alike) {
                    true => f64::INFINITY,
                    false => weights.shared(group.mask, 1 << index),
                }
            };
            let affinities = groups
                .iter_mut()
                .rev()
                .map(|group| (affinity(group), group));
            match affinities.max_by(|one, other| one.0.total_cmp(&other.0)) {
                Some((shared, group)) if shared > 0.0 && shared * 2.0 >= widths[index] => {
                    group.members.push(index);
                    group.mask |= 1 << index;
                }
                _ => groups.push(Group {
                    members: vec![index],
                    leaders: 1,
                    holders: Vec::new(),
                    mask: 1 << index,
                }),
            }
        }
        for group in &mut groups {
            let (widest, mask) = (
                group
                    .members
                    .iter()
                    .map(|&it| widths[it])
                    .fold(1.0, f64::max),
                group.mask,
            );
            let is_within = |index: usize| reach.above[index] & mask & !(1 << index) != 0;
            // From what a holder must be, to what makes it the plainest one to name.
            let flaws = |index: usize| {
                let candidate = &candidates[index];
                let is_mixture = candidate.row.item == NO_FAMILY;
                let has_own_items = !is_mixture && self.families[candidate.row.item].class.is_own;
                let way = self.way(candidate.place, NEAR_STEPS);
                let has_own_owner = way
                    .steps
                    .iter()
                    .any(|it| self.families.of(it.node).class.is_own);
                [
                    widths[index] < widest * LEADER_REACH,
                    candidate.row.form == Form::Nest,
                    is_within(index),
                    candidate.row.form == Form::Array && is_mixture,
                    matches!(candidate.row.form, Form::Roots(_)),
                    !candidate.has_constant_owners,
                    candidate.is_whole_row,
                    !has_own_items && !has_own_owner,
                    candidate.row.form == Form::Buffer,
                ]
            };
            group.members.sort_by_cached_key(|&index| {
                // Of two that reach each other's items, the wider is the one that the other serves.
                let width = Reverse((widths[index] / widest * 1000.0).round() as u64);
                let fingerprint = &candidates[index].fingerprint;
                (flaws(index), width, fingerprint.len(), fingerprint.clone())
            });
            let best = flaws(group.members[0]);
            group.leaders = group
                .members
                .iter()
                .take_while(|&&it| flaws(it) == best)
                .count();
            for &index in &group.members {
                let candidate = &candidates[index];
                if widths[index] >= widest * SHOWN_REACH
                    && !matches!(candidate.row.form, Form::Nest | Form::Buffer)
                    && !is_within(index)
                    && !group
                        .holders
                        .iter()
                        .any(|&it| candidate.is_one_holder_with(&candidates[it]))
                {
                    group.holders.push(index);
                }
            }
        }
        Ok(groups)
    }

    /// The runtime has a handle to each thread that is alive.
    fn are_threads(&self, candidate: &Candidate) -> bool {
        candidate.series.len() > 1
            && candidate.row.form == Form::Roots(Rooting::Root(RootKind::StrongHandle))
            && self.families[candidate.row.item].class.is(THREAD)
    }
}

/// What is on the stacks of threads that pile up, or in their statics, goes when they end.
fn is_of_threads(roots: &Candidate, threads: &Candidate) -> bool {
    matches!(
        roots.row.form,
        Form::Roots(Rooting::Root(RootKind::Stack | RootKind::ThreadStatic))
    ) && roots.gain() * 2 >= threads.gain()
        && roots.gain() <= threads.gain() * ROOTS_OF_A_THREAD
}
