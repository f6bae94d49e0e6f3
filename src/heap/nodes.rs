//! Each object's address, type and size, in 8 bytes an object.

use bytemuck::{Pod, Zeroable};

use crate::{budget::Budget, column::Column, error::Result};

/// Objects of one type mostly have one size, so they share an entry.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Shape {
    pub size: u64,
    pub type_index: u32,
    /// How many objects each of these stands for: 1, unless the heap was sampled. 0 in a survey.
    pub weight: f32,
    /// In a survey each node has a shape of its own, whose `size` is its objects' mean.
    pub fold: Fold,
}

/// What a node of a survey stands for. It is empty in any other graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Fold {
    pub objects: u64,
    pub bytes: u64,
    /// For how many an edge to it counts, if that is from an array, a root or its own type. Their
    /// objects may be counted in other nodes.
    pub references: u64,
    /// 1 if the way to it from its parent was not kept.
    pub is_far: u64,
}

impl Fold {
    #[cfg_attr(not(can_fork), expect(dead_code))]
    pub fn is_empty(&self) -> bool {
        self.objects == 0 && self.references == 0
    }
}

impl Shape {
    /// Of the whole heap, for one node.
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.scaled(self.size) + self.fold.bytes
    }

    /// `amount`, scaled from the sample to the whole heap.
    #[inline]
    pub fn scaled(&self, amount: u64) -> u64 {
        if self.weight == 1.0 {
            return amount;
        }
        (amount as f64 * f64::from(self.weight)).round() as u64
    }
}

/// Consecutive objects whose addresses share their upper half.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    first_node: u32,
    upper: u32,
}

pub(crate) struct Addresses {
    lower: Column<u32>,
    runs: Column<Run>,
}

impl Addresses {
    pub fn new(budget: &Budget) -> Self {
        Self {
            lower: Column::new(budget),
            runs: Column::new(budget),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, address: u64) -> Result<()> {
        let upper = (address >> 32) as u32;
        if self.runs.last().is_none_or(|run| run.upper != upper) {
            let first_node = self.lower.len() as u32;
            self.runs.push(Run { first_node, upper })?;
        }
        self.lower.push(address as u32)
    }

    pub fn get(&self, node: u32) -> u64 {
        let run = self.runs.partition_point(|run| run.first_node <= node) - 1;
        u64::from(self.runs[run].upper) << 32 | u64::from(self.lower[node as usize])
    }

    /// A scan, for the odd address that a person names.
    pub fn find(&self, address: u64) -> Option<u32> {
        self.iter()
            .position(|other| other == address)
            .map(|node| node as u32)
    }

    pub fn lower_halves(&self) -> &[u32] {
        &self.lower
    }

    /// The bits that each run of nodes shares, and the lower halves of its addresses.
    pub fn runs(&self) -> impl Iterator<Item = (u64, &[u32])> {
        self.runs.iter().enumerate().map(|(index, run)| {
            let next = self.runs.get(index + 1);
            let end = next.map_or(self.lower.len(), |next| next.first_node as usize);
            (
                u64::from(run.upper) << 32,
                &self.lower[run.first_node as usize..end],
            )
        })
    }

    pub fn retain(&mut self, keeps: impl Fn(usize) -> bool, budget: &Budget) -> Result<()> {
        let mut kept = Self::new(budget);
        for (_, address) in self.iter().enumerate().filter(|&(node, _)| keeps(node)) {
            kept.push(address)?;
        }
        *self = kept;
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.runs()
            .flat_map(|(upper, lowers)| lowers.iter().map(move |&lower| upper | u64::from(lower)))
    }

    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.lower.shrink_to(self.lower.len())
    }
}
