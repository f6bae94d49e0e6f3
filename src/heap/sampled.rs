//! The objects of a capture whose allocations were sampled, each with its stack.

use serde::{Deserialize, Serialize};

use super::{Graph, Type};
use crate::{
    error::Result,
    limits::{SAMPLED_NAME_BYTES, SAMPLED_STACK_FRAMES},
};

/// The GC handle of a sample, and the address or the node of its object.
pub(crate) type Located<T> = Vec<(u64, T)>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SourceFrame {
    /// As its source names it.
    pub method: String,
    /// The simple name of its assembly. Empty once that has unloaded.
    pub assembly: String,
    /// As its PDB spells it. It is only text, which may name anything.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl SourceFrame {
    pub fn is_of_framework(&self) -> bool {
        let class = Type {
            name: self.method.clone(),
            module: self.assembly.clone(),
            ..Type::default()
        };
        class.is_of_framework()
    }
}

/// A node, a stack, and the bytes of allocations that it stands for.
pub(crate) type Sample = (u32, u32, u64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sampled {
    pub frames: Vec<SourceFrame>,
    /// Frames, from the allocation outwards.
    pub stacks: Vec<Vec<u32>>,
    pub samples: Vec<Sample>,
}

impl Sampled {
    pub fn stack(&self, stack: u32) -> impl Iterator<Item = &SourceFrame> + Clone {
        (self.stacks[stack as usize].iter()).map(|&frame| &self.frames[frame as usize])
    }

    /// Each stack of the chosen nodes, with its samples and its bytes.
    pub fn by_stack(&self, is_chosen: impl Fn(u32) -> bool) -> Vec<(u32, u64, u64)> {
        let mut sums = vec![(0, 0u64); self.stacks.len()];
        for &(_, stack, bytes) in self.samples.iter().filter(|it| is_chosen(it.0)) {
            let sum = &mut sums[stack as usize];
            *sum = (sum.0 + 1, sum.1.saturating_add(bytes));
        }
        let used = (0..).zip(sums).filter(|it| it.1.0 > 0);
        used.map(|(stack, sum)| (stack, sum.0, sum.1)).collect()
    }
}

impl Graph {
    /// False if it refers to what is not there or is past a limit, as a damaged file's may be.
    pub fn set_sampled(&mut self, sampled: Option<Sampled>) -> Result<bool> {
        let Some(sampled) = sampled else {
            return Ok(true);
        };
        let mut is_within = true;
        for frame in &sampled.frames {
            let file = frame.file.as_ref().map_or(0, String::len);
            let texts = [frame.method.len(), frame.assembly.len(), file];
            is_within &= texts.iter().all(|&it| it <= SAMPLED_NAME_BYTES);
            self.charge.grow_for::<SourceFrame>(texts.iter().sum())?;
        }
        for stack in &sampled.stacks {
            is_within &= stack.len() <= SAMPLED_STACK_FRAMES;
            self.charge.grow_for::<Vec<u32>>(size_of_val(&stack[..]))?;
        }
        self.charge.grow(size_of_val(&sampled.samples[..]) as u64)?;
        let has = |index: u32, count: usize| (index as usize) < count;
        let is_whole = is_within
            && (sampled.stacks.iter().flatten()).all(|&it| has(it, sampled.frames.len()))
            && (sampled.samples.iter())
                .all(|it| it.0 < self.node_count() && has(it.1, sampled.stacks.len()));
        self.sampled = is_whole.then_some(sampled);
        Ok(is_whole)
    }

    /// Leaves out the addresses of garbage.
    #[cfg(can_fork)]
    pub fn nodes_at(&self, located: &Located<u64>) -> Located<u32> {
        if located.is_empty() {
            return Vec::new();
        }
        let handles =
            rustc_hash::FxHashMap::from_iter(located.iter().map(|&(handle, at)| (at, handle)));
        let nodes = (0..).zip(self.addresses.iter());
        (nodes.filter_map(|(node, address)| Some((*handles.get(&address)?, node)))).collect()
    }
}
