//! Detection: which containers grow through a series, or hold most of one capture, and by how much.
//!
//! Heaps have up to hundreds of millions of objects, so every step is a pass or a search over them,
//! with a few columns beside the graph. Nothing here reads a path from a root to get a figure, since
//! such paths flip between captures. `docs/leaks.md` explains the method.

mod arrays;
mod containers;
mod families;
mod forest;
mod groups;
mod growth;
mod links;
mod members;
mod reach;
mod regions;
mod roots;
mod selection;
mod sizes;
mod subtrees;
mod summary;
mod ways;

use self::{
    arrays::Arrays,
    containers::PlacedRow,
    forest::Forest,
    links::Links,
    roots::Roots,
    summary::{Container, Row, RowKey},
};
pub(super) use self::{
    containers::{NO_FAMILY, RowId},
    families::{Families, Family, FamilyId},
    forest::Above,
    groups::Group,
    growth::{Candidate, LARGE_GROWTH_BYTES, is_steady},
    members::Members,
    regions::{Region, Regions},
    roots::{LOADER_ALLOCATOR, Rooting, THREAD},
    sizes::Share,
    summary::{Form, Rows},
    ways::{Place, Step, Way},
};
use super::{Class, Heap, Total, Work, bits::Bits};
use crate::{
    column::Column,
    error::{Result, Warning},
    heap::{Graph, RootKind},
    parallel::side_by_side,
};

/// The containers of one graph.
pub(crate) struct Holders<'a> {
    pub heap: &'a Heap,
    pub graph: &'a Graph,
    pub families: Families<'a>,
    pub roots: Roots<'a>,
    pub forest: Forest<'a>,
    pub chains: Links,
    /// Only of a graph of used sizes.
    pub regions: Option<Regions>,
    nests: Links,
    arrays: Arrays,
    rows: Vec<(RowId, PlacedRow)>,
    /// Every object, after its parent in the forest. Unless there are regions, `measure` frees it.
    pub order: Column<u32>,
}

/// The groups of a series, or of one capture, in which everything counts as new.
pub(crate) struct Measured {
    pub members: Members,
    /// The widest first, each with what it has of each family.
    pub groups: Vec<(Group, Vec<Share>)>,
    /// What the heap gained of each family.
    pub gained: Vec<Total>,
    masks: Column<reach::Mask>,
}

impl Measured {
    /// Of all the families that grew.
    pub fn gained_bytes(&self) -> u64 {
        self.gained.iter().map(|gain| gain.bytes).sum()
    }

    /// Whether the object hangs on the group, or is its storage.
    #[inline]
    pub fn holds(&self, group: &Group, node: u32) -> bool {
        self.masks[node as usize] & group.mask != 0
    }
}

/// The objects of statics that are listed as roots, although they die with their plug-in.
pub(super) fn statics_of_plugins(heap: &Heap, work: Work<'_>) -> Result<Bits> {
    let families = Families::new(heap, work)?;
    Roots::with_tables(&heap.graph, &families, work)?.statics_of_plugins(&families, work)
}

impl<'a> Holders<'a> {
    pub fn new(heap: &'a Heap, work: Work<'_>) -> Result<Self> {
        let (graph, families) = (&heap.graph, Families::new(heap, work)?);
        let roots = Roots::new(graph, &families, work)?;
        let search = || {
            let (forest, order) = Forest::new(graph, &families, &roots, work)?;
            let nests = Links::nests((graph, &families), (&forest, &order), work)?;
            let arrays = Arrays::new((graph, &families), &roots, &forest, work)?;
            Ok((nests, arrays, forest, order))
        };
        let ((nests, arrays, forest, order), (mut chains, referrers)) =
            side_by_side(search, || Links::chains(graph, &families, work))?;
        chains.enter_in(&order, &referrers);
        drop(referrers);
        let mut holders = Self {
            heap,
            graph,
            families,
            roots,
            forest,
            chains,
            regions: None,
            nests,
            arrays,
            rows: Vec::new(),
            order,
        };
        holders.rows = holders.find_rows(work)?;
        if graph.origin.has_used_sizes {
            holders.regions = Some(Regions::new(&holders, work)?);
        }
        Ok(holders)
    }

    pub fn class_of(&self, node: u32) -> &'a Class {
        self.heap.classes().of_node(self.graph, node)
    }

    /// Values whose keys a file has lost are the last roots that the forest starts from, so their
    /// subtrees are what hangs on them.
    pub fn weak_table_warning(&self, work: Work<'_>) -> Result<Option<Warning>> {
        if self
            .graph
            .roots
            .iter()
            .all(|root| root.kind != RootKind::DependentHandle)
        {
            return Ok(None);
        }
        let below = self.bytes_below(work)?;
        let is_anchor = |node| matches!(self.forest.above(node), Above::Root(root) if root.kind == RootKind::DependentHandle);
        Ok(self
            .heap
            .weak_table_warning(|node| if is_anchor(node) { below.of(node) } else { 0 }))
    }

    /// `earlier` is oldest first. It can be called once, as it frees what only the choice of
    /// candidates needs, before the largest column is made.
    pub fn measure(&mut self, earlier: &[&Rows], work: Work<'_>) -> Result<Measured> {
        let first = earlier.first().copied();
        let gained = self.families.table(|family| {
            let before = first
                .map(|first| first.total_of(family))
                .unwrap_or_default();
            family.total.saturating_sub(before)
        });
        let members = self.heaviest(self.candidates(earlier), work)?;
        self.nests = Links::empty(work);
        if self.regions.is_none() {
            self.order = Column::new(work.budget);
        }
        let reach = self.reach(&members, first, work)?;
        let groups = self.groups(&members, &reach, &gained, work)?;
        let shares = self.shares((&members, &reach), &groups, &gained);
        Ok(Measured {
            members,
            groups: groups.into_iter().zip(shares).collect(),
            gained,
            masks: reach.masks,
        })
    }
}
