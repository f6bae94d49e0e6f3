//! The objects of each candidate.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Candidate, Form, Holders, Links, RowId, containers::NO_FAMILY};
use crate::{analysis::Work, column::Column, error::Result};

/// Candidates, each with its arrays or, if it has none, with its items.
pub(crate) struct Members {
    pub candidates: Vec<Candidate>,
    ranges: Vec<Range<usize>>,
    nodes: Column<u32>,
}

impl Members {
    pub(super) fn nodes(&self, index: usize) -> &[u32] {
        &self.nodes[self.ranges[index].clone()]
    }

    pub(super) fn keep(&mut self, indices: impl Iterator<Item = usize>) {
        let kept =
            indices.map(|index| (self.candidates[index].clone(), self.ranges[index].clone()));
        (self.candidates, self.ranges) = kept.unzip();
    }

    pub fn storage(&self, index: usize) -> &[u32] {
        match self.candidates[index].row.form {
            Form::Array | Form::Buffer => self.nodes(index),
            _ => &[],
        }
    }

    /// Of a hash bucket, only the first. An object may come twice.
    pub fn items<'s>(
        &'s self,
        index: usize,
        holders: &'s Holders<'_>,
    ) -> impl Iterator<Item = u32> {
        let row = self.candidates[index].row;
        let (arrays, direct): (&[u32], &[u32]) = match row.form {
            Form::Array => (self.nodes(index), &[]),
            Form::Buffer => (&[], &[]),
            _ => (&[], self.nodes(index)),
        };
        let slots = arrays
            .iter()
            .flat_map(|&array| holders.graph.references(array));
        let is_item =
            move |&&node: &&u32| row.item == NO_FAMILY || holders.families.id(node) == row.item;
        slots.filter(is_item).chain(direct).copied()
    }
}

impl Holders<'_> {
    pub(super) fn gather(&self, candidates: Vec<Candidate>, work: Work<'_>) -> Result<Members> {
        // A candidate's index, and one of its arrays or rooted objects.
        let mut pairs = Column::<[u32; 2]>::new(work.budget);
        self.add_arrays_of(&candidates, &mut pairs, work)?;
        let rows: FxHashMap<RowId, u32> = candidates.iter().map(|it| it.row).zip(0..).collect();
        for (rooting, node) in self.roots.multiplying(&self.families) {
            if let Some(&index) = rows.get(&RowId::of(Form::Roots(rooting), self.families.id(node)))
            {
                pairs.push([index, node])?;
            }
        }
        let mut counts = vec![0; candidates.len()];
        pairs
            .iter()
            .for_each(|&[index, _]| counts[index as usize] += 1);
        let mut linked = Vec::new();
        for (form, links) in [(Form::Chain, &self.chains), (Form::Nest, &self.nests)] {
            let owners = self.candidate_of_each_set(&candidates, form, links, work)?;
            let sizes = owners
                .iter()
                .zip(links.sets.iter())
                .filter(|(owner, _)| **owner > 0);
            sizes
                .clone()
                .for_each(|(&owner, set)| counts[owner as usize - 1] += set.size as usize);
            if sizes.count() > 0 {
                linked.push((form, links, owners));
            }
        }

        let mut nodes = Column::zeroed(counts.iter().sum(), work.budget)?;
        let starts = counts
            .iter()
            .scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
        let mut ranges: Vec<_> = starts.map(|start| start..start).collect();
        let mut add = |index: u32, node: u32| {
            let range = &mut ranges[index as usize];
            nodes[range.end] = node;
            range.end += 1;
        };
        pairs.iter().for_each(|&[index, node]| add(index, node));
        for (form, links, owners) in linked {
            for node in 0..self.graph.node_count() {
                work.cancel.check_at(node as usize)?;
                // The top of a nest is its owner, and no item.
                if let Some(set) = links.index(node)
                    && let Some(index) = owners[set as usize].checked_sub(1)
                    && (form == Form::Chain || links.sets[set as usize].entry != node)
                {
                    add(index, node);
                }
            }
        }
        Ok(Members {
            candidates,
            ranges,
            nodes,
        })
    }

    /// An index plus one, or 0.
    fn candidate_of_each_set(
        &self,
        candidates: &[Candidate],
        form: Form,
        links: &Links,
        work: Work<'_>,
    ) -> Result<Column<u32>> {
        let mut owners = Column::zeroed(links.sets.len(), work.budget)?;
        for (owner, candidate) in (1..).zip(candidates).filter(|it| it.1.row.form == form) {
            if candidate.is_whole_row {
                work.cancel.check()?;
                let sets = owners.iter_mut().zip(links.sets.iter());
                sets.filter(|(_, set)| self.families.id(set.entry) == candidate.row.item)
                    .for_each(|it| *it.0 = owner);
            } else if let Some(set) = links.index(candidate.place.node) {
                owners[set as usize] = owner;
            }
        }
        Ok(owners)
    }

    fn add_arrays_of(
        &self,
        candidates: &[Candidate],
        pairs: &mut Column<[u32; 2]>,
        work: Work<'_>,
    ) -> Result<()> {
        // Those of several arrays, by the families of owner and storage, and by their chain if any.
        let mut wanted = FxHashMap::<_, Vec<u32>>::default();
        let mut is_storage = self.families.table(|_| false);
        for (
            index,
            Candidate {
                row,
                place,
                is_whole_row,
                ..
            },
        ) in (0..).zip(candidates)
        {
            let chain = self.segment_chain(*place).filter(|_| !is_whole_row);
            if row.form == Form::Array && (*is_whole_row || chain.is_some()) {
                wanted
                    .entry((row.owner, row.storage, chain))
                    .or_default()
                    .push(index);
                is_storage[row.storage as usize] = true;
            } else if matches!(row.form, Form::Array | Form::Buffer) {
                pairs.push([index, place.node])?;
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        for (step, array) in self.arrays.all.iter().enumerate() {
            work.cancel.check_at(step)?;
            let storage = self.families.id(array);
            if !is_storage[storage as usize] {
                continue;
            }
            for (place, owner) in self.places_of(array) {
                let chains = [None]
                    .into_iter()
                    .chain(self.segment_chain(place).map(Some));
                let found = chains.filter_map(|chain| wanted.get(&(owner, storage, chain)));
                found
                    .flatten()
                    .try_for_each(|&index| pairs.push([index, array]))?;
            }
        }
        Ok(())
    }
}
