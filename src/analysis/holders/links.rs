//! Containers that have no array: objects of one family that hold each other.

use bytemuck::{Pod, Zeroable};

use super::{Families, Forest};
use crate::{
    analysis::{Work, bits::Bits},
    column::Column,
    error::Result,
    heap::Graph,
};

/// A parent and two children. What more of its family refer to is an end mark that chains share.
const CHAIN_REFERRERS: u8 = 3;
/// From a trie's node through its dictionary and that one's array to the next node, and one to spare.
const NEST_STEPS: usize = 4;
/// Fewer objects than a suspect needs.
const NEST_FAMILY: u64 = 20;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Linked {
    pub size: u32,
    /// The member that is nearest to an anchor. A chain's is one that no other refers to, if it has
    /// any: a list is held by its head, though its tail may be nearer.
    pub entry: u32,
}

impl Linked {
    fn of(entry: u32) -> Self {
        Self { size: 1, entry }
    }
}

/// Disjoint sets of two objects or more.
pub(crate) struct Links {
    /// An index into `sets` plus one, or 0.
    set_of: Column<u32>,
    pub sets: Column<Linked>,
    /// In a survey: the objects of each set, whose `size` is only its nodes.
    objects: Vec<u64>,
}

impl Links {
    pub(super) fn empty(work: Work<'_>) -> Self {
        Self {
            set_of: Column::new(work.budget),
            sets: Column::new(work.budget),
            objects: Vec::new(),
        }
    }

    fn none(graph: &Graph, work: Work<'_>) -> Result<Self> {
        Ok(Self {
            set_of: Column::zeroed(graph.node_count() as usize, work.budget)?,
            sets: Column::new(work.budget),
            objects: Vec::new(),
        })
    }

    #[inline]
    pub fn index(&self, node: u32) -> Option<u32> {
        self.set_of[node as usize].checked_sub(1)
    }

    #[inline]
    pub fn of(&self, node: u32) -> Option<Linked> {
        self.index(node).map(|index| self.sets[index as usize])
    }

    pub fn objects_in(&self, index: u32) -> u64 {
        let size = self.sets[index as usize].size.into();
        self.objects.get(index as usize).copied().unwrap_or(size)
    }

    fn with_objects_counted(mut self, graph: &Graph) -> Self {
        if graph.origin.is_survey {
            self.objects = vec![0; self.sets.len()];
            for node in 0..graph.node_count() {
                if let Some(index) = self.index(node) {
                    self.objects[index as usize] += graph.objects_in(node);
                }
            }
        }
        self
    }

    /// `earlier` starts a set if it is in none.
    #[inline]
    fn add(&mut self, node: u32, earlier: u32) -> Result<()> {
        if self.index(earlier).is_none() {
            self.sets.push(Linked::of(earlier))?;
            self.set_of[earlier as usize] = self.sets.len() as u32;
        }
        let set = self.set_of[earlier as usize];
        self.set_of[node as usize] = set;
        self.sets[set as usize - 1].size += 1;
        Ok(())
    }

    /// Lists and trees: objects joined by references within their family, whichever way those
    /// point. Their entries are not right until [`Self::enter_in`], which takes the referrers that
    /// each object has in its family.
    pub(super) fn chains(
        graph: &Graph,
        families: &Families<'_>,
        work: Work<'_>,
    ) -> Result<(Self, Column<u8>)> {
        let can_link = families.table(|family| !family.class.is_data && family.nodes > 1);
        let kin = |node: u32| {
            let (family, targets) = (families.id(node), graph.references(node).iter().copied());
            targets.filter(move |&target| families.id(target) == family && target != node)
        };
        let mut referrers = Column::<u8>::zeroed(graph.node_count() as usize, work.budget)?;
        let mut chains = Self::none(graph, work)?;
        let lower = &mut *chains.set_of;
        // Few families have an end mark, so the first pass joins on the guess that there is none.
        let mut has_end_mark = families.table(|_| false);
        for node in 0..graph.node_count() {
            work.cancel.check_at(node as usize)?;
            let family = families.id(node) as usize;
            if !can_link[family] {
                continue;
            }
            for target in kin(node) {
                let count = referrers[target as usize].saturating_add(1);
                referrers[target as usize] = count;
                if count > CHAIN_REFERRERS {
                    has_end_mark[family] = true;
                } else if !has_end_mark[family] {
                    join(lower, node, target);
                }
            }
        }
        let mut again = Bits::none(graph, work)?;
        for node in (0..graph.node_count()).filter(|&it| has_end_mark[families.id(it) as usize]) {
            lower[node as usize] = 0;
            again.insert(node);
        }
        for (step, node) in again.iter().enumerate() {
            work.cancel.check_at(step)?;
            let links = kin(node).filter(|&it| referrers[it as usize] <= CHAIN_REFERRERS);
            links.for_each(|target| join(lower, node, target));
        }
        chains.number_sets()?;
        Ok((chains.with_objects_counted(graph), referrers))
    }

    /// Turns what [`join`] left in `set_of` into sets.
    fn number_sets(&mut self) -> Result<()> {
        let (set_of, sets) = (&mut *self.set_of, &mut self.sets);
        // Neighbours are mostly of one set, and are counted together.
        let (mut latest, mut uncounted) = (0, 0);
        for node in 0..set_of.len() {
            let Some(lower) = set_of[node].checked_sub(1) else {
                continue;
            };
            if set_of[lower as usize] == 0 {
                sets.push(Linked::of(lower))?;
                set_of[lower as usize] = sets.len() as u32;
            }
            set_of[node] = set_of[lower as usize];
            if set_of[node] as usize != latest + 1 {
                sets[latest].size += std::mem::take(&mut uncounted);
                latest = set_of[node] as usize - 1;
            }
            uncounted += 1;
        }
        if let Some(set) = sets.get_mut(latest) {
            set.size += uncounted;
        }
        Ok(())
    }

    pub(super) fn enter_in(&mut self, order: &[u32], referrers: &[u8]) {
        if self.sets.is_empty() {
            return;
        }
        for &node in order.iter().rev() {
            if let Some(index) = self.index(node) {
                let entry = &mut self.sets[index as usize].entry;
                if referrers[node as usize] == 0 || referrers[*entry as usize] > 0 {
                    *entry = node;
                }
            }
        }
    }

    /// Recursion through other families, as in a trie or `A -> B -> A`. The entry is the top one.
    pub(super) fn nests(
        (graph, families): (&Graph, &Families<'_>),
        (forest, order): (&Forest<'_>, &[u32]),
        work: Work<'_>,
    ) -> Result<Self> {
        let can_nest =
            families.table(|family| !family.class.is_data && family.nodes >= NEST_FAMILY);
        let mut nests = Self::none(graph, work)?;
        for (step, &node) in order.iter().enumerate() {
            work.cancel.check_at(step)?;
            let family = families.id(node);
            // In a survey, what a nest's deepest node refers to is counted further up.
            let is_leaf = || graph.references(node).is_empty() && !graph.origin.is_survey;
            if !can_nest[family as usize] || is_leaf() {
                continue;
            }
            let ancestors =
                std::iter::successors(forest.parent(node), |&above| forest.parent(above));
            let mut near = ancestors.take(NEST_STEPS).enumerate();
            if let Some((between, above)) = near.find(|&(_, above)| families.id(above) == family)
                && (between > 0 || nests.index(above).is_some())
            {
                nests.add(node, above)?;
            }
        }
        Ok(nests.with_objects_counted(graph))
    }
}

/// Union-find, in which each object points to a lower one, plus one.
#[inline]
fn join(lower: &mut [u32], one: u32, other: u32) {
    let (one, other) = (lowest(lower, one), lowest(lower, other));
    if one != other {
        lower[one.max(other) as usize] = one.min(other) + 1;
    }
}

#[inline]
fn lowest(lower: &mut [u32], mut node: u32) -> u32 {
    while let Some(next) = lower[node as usize].checked_sub(1) {
        // Halving the way keeps later searches short.
        let Some(further) = lower[next as usize].checked_sub(1) else {
            return next;
        };
        lower[node as usize] = further + 1;
        node = further;
    }
    node
}
