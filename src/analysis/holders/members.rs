//! The objects of each candidate, and a first guess at their weight, which picks the candidates that
//! are measured.

use std::{cmp::Reverse, ops::Range};

use rustc_hash::FxHashMap;

use super::{Candidate, Form, Holders, RowId, containers::NO_FAMILY, subtrees::Subtrees};
use crate::{analysis::Work, column::Column, error::Result, limits};

/// Each gets a bit of one word. Three captures of Roslyn had 19.
pub(super) const MEASURED: usize = u64::BITS as usize;
/// In one capture, a shorter chain is the way to a holder, as three scopes or two segments are.
const LEAST_CHAIN: u64 = 20;
/// In one capture, a candidate with less than this part of the heap adds little to any suspect.
const LEAST_SHARE_DIVISOR: u64 = 200;
const SAMPLE: usize = 16;

/// A row without its item, and an array or a set of links in it. `None` is the whole row.
type Address = (RowId, Option<Part>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Array(u32),
    Links(u32),
}

/// Candidates, each with its arrays or, if it has none, with its items.
pub(crate) struct Members {
    pub candidates: Vec<Candidate>,
    ranges: Vec<Range<usize>>,
    nodes: Column<u32>,
}

impl Members {
    fn nodes(&self, index: usize) -> &[u32] {
        &self.nodes[self.ranges[index].clone()]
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
    /// Keeps the `MEASURED` heaviest of the candidates.
    pub(super) fn members(
        &self,
        mut candidates: Vec<Candidate>,
        work: Work<'_>,
    ) -> Result<Members> {
        let is_single = candidates.first().is_some_and(|it| it.series.len() == 1);
        if !is_single && candidates.len() <= MEASURED {
            return self.gather(candidates, work);
        }
        let below = self.bytes_below(work)?;
        candidates.retain(|it| {
            !is_single
                || !matches!(it.row.form, Form::Chain | Form::Nest)
                || it.items() >= LEAST_CHAIN
        });
        let mut members = self.gather(candidates, work)?;
        let heap_bytes: u64 = self.families.all.iter().map(|it| it.total.bytes).sum();
        let mut weighed = Vec::new();
        for (index, candidate) in members.candidates.iter().enumerate() {
            work.cancel.check()?;
            let is_linked = matches!(candidate.row.form, Form::Chain | Form::Nest);
            let weights = members.items(index, self).map(|item| match is_linked {
                true => self.bytes_of_link(item, candidate, &below),
                false => below.of(item),
            });
            let (sum, most) = weights.fold((0, 0), |(sum, most), it| (sum + it, it.max(most)));
            let storage = members
                .storage(index)
                .iter()
                .map(|&it| self.graph.shape(it).size);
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
        (members.candidates, members.ranges) = (weighed.into_iter())
            .map(|(_, index)| {
                (
                    members.candidates[index].clone(),
                    members.ranges[index].clone(),
                )
            })
            .unzip();
        Ok(members)
    }

    /// What the items have each of their own but the forest reached by another way, as where two
    /// lists wrap the same buffers. The first items stand for all.
    fn bytes_shared(&self, members: &Members, index: usize, below: &Subtrees) -> u64 {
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
    fn bytes_of_link(&self, member: u32, candidate: &Candidate, below: &Subtrees) -> u64 {
        let children = self.graph.references(member).iter().filter(|&&child| {
            let is_own_weight = match candidate.row.form {
                Form::Nest => self.graph.references(child).is_empty(),
                _ => self.families.id(child) != candidate.row.item,
            };
            is_own_weight && self.forest.parent(child) == Some(member)
        });
        let bytes: u64 = children.map(|&child| below.of(child)).sum();
        self.graph.shape(member).size + bytes
    }

    fn gather(&self, candidates: Vec<Candidate>, work: Work<'_>) -> Result<Members> {
        let mut wanted = FxHashMap::<Address, Vec<usize>>::default();
        for (index, candidate) in candidates.iter().enumerate() {
            let (mut row, place) = (candidate.row, candidate.place);
            let part = match row.form {
                Form::Array => {
                    row.item = NO_FAMILY;
                    Some(
                        self.segment_chain(place)
                            .map_or(Part::Array(place.node), Part::Links),
                    )
                }
                Form::Buffer => Some(Part::Array(place.node)),
                Form::Chain => self.chains.index(place.node).map(Part::Links),
                Form::Nest => self.nests.index(place.node).map(Part::Links),
                Form::Roots(_) => None,
            };
            wanted
                .entry((row, part.filter(|_| !candidate.is_whole_row)))
                .or_default()
                .push(index);
        }
        let mut counts = vec![0; candidates.len()];
        self.each_member(&wanted, work, |index, _| counts[index] += 1)?;
        let mut nodes = Column::zeroed(counts.iter().sum(), work.budget)?;
        let starts = counts
            .iter()
            .scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
        let mut ranges: Vec<_> = starts.map(|start| start..start).collect();
        self.each_member(&wanted, work, |index, node| {
            nodes[ranges[index].end] = node;
            ranges[index].end += 1;
        })?;
        Ok(Members {
            candidates,
            ranges,
            nodes,
        })
    }

    fn each_member(
        &self,
        wanted: &FxHashMap<Address, Vec<usize>>,
        work: Work<'_>,
        mut visit: impl FnMut(usize, u32),
    ) -> Result<()> {
        let mut forms = self.families.table(|_| Vec::new());
        for (row, _) in wanted
            .keys()
            .filter(|it| !matches!(it.0.form, Form::Roots(_)))
        {
            let of_family = &mut forms[row.storage.min(row.item) as usize];
            if !of_family.contains(&row.form) {
                of_family.push(row.form);
            }
        }
        let of = |address: Address| wanted.get(&address).map_or(&[][..], Vec::as_slice);
        let mut latest = (None, [&[][..]; 2]);
        let mut offer = |address: Address, node: u32| {
            if latest.0 != Some(address) {
                let whole = address.1.map_or(&[][..], |_| of((address.0, None)));
                latest = (Some(address), [of(address), whole]);
            }
            latest
                .1
                .into_iter()
                .flatten()
                .for_each(|&index| visit(index, node));
        };
        let plain = |form, item| RowId {
            form,
            owner: NO_FAMILY,
            storage: NO_FAMILY,
            item,
        };
        for node in 0..self.graph.node_count() {
            work.cancel.check_at(node as usize)?;
            let family = self.families.id(node);
            for &form in &forms[family as usize] {
                if let Form::Chain | Form::Nest = form {
                    let links = if form == Form::Chain {
                        &self.chains
                    } else {
                        &self.nests
                    };
                    let is_top =
                        |&set: &u32| form == Form::Nest && links.sets[set as usize].entry == node;
                    if let Some(set) = links.index(node).filter(|set| !is_top(set)) {
                        offer((plain(form, family), Some(Part::Links(set))), node);
                    }
                } else if self.can_be_container(node) {
                    for (place, owner) in self.places_of(node) {
                        let chain = self.segment_chain(place).filter(|_| form == Form::Array);
                        let row = RowId {
                            form,
                            owner,
                            storage: family,
                            item: NO_FAMILY,
                        };
                        offer(
                            (row, Some(chain.map_or(Part::Array(node), Part::Links))),
                            node,
                        );
                    }
                }
            }
        }
        for (rooting, node) in self.roots.multiplying(&self.families) {
            offer(
                (plain(Form::Roots(rooting), self.families.id(node)), None),
                node,
            );
        }
        Ok(())
    }
}
