//! From an address to its node, at about a byte a node.
//!
//! A heap walk lists each region in ascending order, and no region is smaller than a chunk. So a
//! chunk's objects are one ascending range of nodes, which a small table cuts into pages. Objects
//! that break that order, as Mono's do, go to a hash map.

use rustc_hash::FxHashMap;

use super::nodes::Addresses;
use crate::{
    budget::{Budget, Charge},
    column::Column,
    error::{Error, ErrorKind, Result},
};

const CHUNK_BITS: u32 = 20;
const NODES_PER_PAGE: usize = 6;
/// How many nodes are compared at once. Nearly every page fits, so no branch is mispredicted.
const WINDOW: usize = 8;

#[derive(Clone, Copy)]
struct Chunk {
    first_page: u32,
    page_bits: u32,
}

pub(super) struct AddressIndex<'a> {
    lower: &'a [u32],
    chunks: FxHashMap<u64, Chunk>,
    /// Each page's first node, and after a chunk's pages the end of its range.
    pages: Column<u32>,
    strays: FxHashMap<u64, u32>,
    charge: Charge,
}

impl<'a> AddressIndex<'a> {
    pub fn build(addresses: &'a Addresses, budget: &Budget) -> Result<Self> {
        let mut index = Self {
            lower: addresses.lower_halves(),
            chunks: FxHashMap::default(),
            pages: Column::new(budget),
            strays: FxHashMap::default(),
            charge: budget.charge(),
        };
        let mut start = 0;
        for (upper, lowers) in addresses.runs() {
            let continues =
                |last: &u32, next: &u32| last < next && (last ^ next) >> CHUNK_BITS == 0;
            for range in lowers.chunk_by(continues) {
                let chunk = (upper | u64::from(range[0])) >> CHUNK_BITS;
                index.add_range(chunk, start, start + range.len())?;
                start += range.len();
            }
        }
        Ok(index)
    }

    fn add_range(&mut self, chunk: u64, start: usize, end: usize) -> Result<()> {
        if self.chunks.contains_key(&chunk) {
            return (start..end).try_for_each(|node| self.add_stray(chunk, node));
        }
        let page_count = (end - start).div_ceil(NODES_PER_PAGE).next_power_of_two();
        let page_bits = CHUNK_BITS - page_count.ilog2();
        let first_page = self.pages.len() as u32;
        let pages = self.pages.extend_by(page_count + 1)?;
        pages.fill(end as u32);
        for node in (start..end).rev() {
            pages[(offset(self.lower[node]) >> page_bits) as usize] = node as u32;
        }
        // An empty page starts where the next one does.
        for page in (0..page_count).rev() {
            pages[page] = pages[page].min(pages[page + 1]);
        }
        self.charge.grow_for::<(u64, Chunk)>(0)?;
        let entry = Chunk {
            first_page,
            page_bits,
        };
        self.chunks.insert(chunk, entry);
        Ok(())
    }

    fn add_stray(&mut self, chunk: u64, node: usize) -> Result<()> {
        let address = chunk << CHUNK_BITS | u64::from(offset(self.lower[node]));
        if self.find(address).is_some() {
            let message = format!("The heap walk lists two objects at 0x{address:x}.");
            return Err(Error::new(ErrorKind::Inconsistent, message));
        }
        self.charge.grow_for::<(u64, u32)>(0)?;
        self.strays.insert(address, node as u32);
        Ok(())
    }

    #[inline(always)]
    pub fn find(&self, address: u64) -> Option<u32> {
        let chunk = self.chunks.get(&(address >> CHUNK_BITS))?;
        let lower = address as u32;
        let page = (chunk.first_page + (offset(lower) >> chunk.page_bits)) as usize;
        let (start, end) = (self.pages[page], self.pages[page + 1]);
        if let Some(window) = self.lower[start as usize..].first_chunk::<WINDOW>() {
            let node = start
                + window
                    .iter()
                    .map(|&other| u32::from(other < lower))
                    .sum::<u32>();
            if node < end && self.lower[node as usize] == lower {
                return Some(node);
            }
        }
        self.search(address, start, end)
    }

    #[cold]
    fn search(&self, address: u64, start: u32, end: u32) -> Option<u32> {
        match self.lower[start as usize..end as usize].binary_search(&(address as u32)) {
            Ok(position) => Some(start + position as u32),
            Err(_) => self.strays.get(&address).copied(),
        }
    }
}

fn offset(lower: u32) -> u32 {
    lower & ((1 << CHUNK_BITS) - 1)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(crate::test_support::seeded(128))]

        #[test]
        fn it_agrees_with_a_hash_map_on_runs_in_any_order(
            runs in vec((0u64..3, 0u64..1 << 19, vec(1u64..3000, 0..200)), 0..8),
        ) {
            let budget = Budget::unlimited();
            let (mut addresses, mut expected) = (Addresses::new(&budget), HashMap::new());
            for (upper, start, sizes) in runs {
                let mut address = (upper << 32) + start * 8;
                for size in sizes {
                    address += size * 8;
                    if !expected.contains_key(&address) {
                        expected.insert(address, expected.len() as u32);
                        addresses.push(address).unwrap();
                    }
                }
            }
            let index = AddressIndex::build(&addresses, &budget).unwrap();
            for (&address, &node) in &expected {
                prop_assert_eq!(index.find(address), Some(node));
                prop_assert_eq!(addresses.get(node), address);
                prop_assert_eq!(index.find(address + 8), expected.get(&(address + 8)).copied());
            }
        }
    }

    #[test]
    fn an_address_that_comes_twice_is_inconsistent() {
        let budget = Budget::unlimited();
        let mut addresses = Addresses::new(&budget);
        for address in [0x1000, 0x1020, 0x1000] {
            addresses.push(address).unwrap();
        }
        let error = AddressIndex::build(&addresses, &budget).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Inconsistent);
    }
}
