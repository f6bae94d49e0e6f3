//! In which node of the sketch each tracked object is counted.

use super::{Fault, Node};
use crate::{
    list::{List, NoMemory},
    tracking::MOST_SAMPLES,
};

/// Few enough to stay in a cache, and enough to rule out all but 3% of objects.
const FILTER_WORDS: usize = 1 << 13;

pub struct Sampled {
    /// An address and a node, in order.
    pub objects: List<[u64; 2]>,
    filter: List<u64>,
}

fn word_and_bit(address: u64) -> (usize, u64) {
    let place = address / 8;
    ((place / 64) as usize % FILTER_WORDS, 1 << (place % 64))
}

impl Sampled {
    pub fn new() -> Result<Self, NoMemory> {
        Ok(Self {
            objects: List::new(MOST_SAMPLES)?,
            // SAFETY: they are integers.
            filter: unsafe { List::zeroed(FILTER_WORDS)? },
        })
    }

    pub fn add(&mut self, address: u64) -> Result<(), Fault> {
        let (word, bit) = word_and_bit(address);
        self.filter[word] |= bit;
        (self
            .objects
            .push([address, Node::NONE.into()])
            .then_some(()))
        .ok_or(Fault::Broken)
    }

    #[inline(always)]
    pub fn note(&mut self, address: u64, node: u32) {
        let (word, bit) = word_and_bit(address);
        if !self.objects.is_empty()
            && self.filter[word] & bit != 0
            && let Ok(index) = self.objects.binary_search_by_key(&address, |it| it[0])
        {
            self.objects[index][1] = node.into();
        }
    }
}
