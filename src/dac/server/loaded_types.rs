//! Lists the MethodTables of a runtime.
//!
//! No list has the instantiations of generic types, so the loader's heap is searched for what looks
//! like one, and the DAC confirms it.

use std::collections::BTreeSet;

use super::{
    Dac,
    abi::{Found, TYPEDEFTOMETHODTABLE},
    com::Callback,
    loader_heaps::blocks,
};

const PAGE_BYTES: usize = 4096;
/// In a MethodTable's flags.
const HAS_COMPONENT_SIZE: u64 = 0x8000_0000;
const GENERICS_MASK: u64 = 0x30;
/// In a MethodTable: its EEClass or, with a low bit set, the instantiation that it shares code with.
const EE_CLASS_OR_CANONICAL: u64 = 40;
/// An EEClass points to its MethodTable from one of its first words, which differs by runtime.
const EE_CLASS_HEAD_WORDS: u64 = 5;

extern "C" fn note_type(_index: u32, method_table: u64, found: Found<'_>) {
    found.0.insert(method_table);
}

impl Dac {
    pub(super) fn types_of(&self, modules: impl IntoIterator<Item = u64>) -> BTreeSet<u64> {
        let mut found = BTreeSet::new();
        for module in modules {
            let (callback, token) = (Callback(note_type as _), Found(&mut found));
            (self.sos).TraverseModuleMap(TYPEDEFTOMETHODTABLE, module, callback, token);
        }
        found
    }

    pub(super) fn loaded_types(&self) -> BTreeSet<u64> {
        let mut found = self.types_of(self.module_addresses().into_iter().flatten());
        let mut candidates = self.generic_candidates();
        let addresses: BTreeSet<u64> = candidates.iter().map(|candidate| candidate.0).collect();
        candidates.retain(|&(method_table, parent)| {
            self.limit_cache();
            (found.contains(&parent) || addresses.contains(&parent))
                && self.has_own_ee_class(method_table)
                && self.sos.GetMethodTableData(method_table).is_some()
        });
        found.extend(candidates.into_iter().map(|candidate| candidate.0));
        found
    }

    /// Each with what would be its parent.
    fn generic_candidates(&self) -> Vec<(u64, u64)> {
        let domain = self.domain().and_then(|it| self.sos.GetAppDomainData(it));
        let blocks =
            blocks(|visit| (self.sos).TraverseLoaderHeap(domain?.pHighFrequencyHeap, visit));
        let mut candidates = Vec::new();
        for (start, size) in blocks {
            // A page, after the last two words of the one before it. A dump may lack some pages.
            let mut words = [0u64; 2 + PAGE_BYTES / 8];
            for page in (start..start.saturating_add(size)).step_by(PAGE_BYTES) {
                words.copy_within(PAGE_BYTES / 8.., 0);
                words[2..].fill(0);
                self.target
                    .read(page, bytemuck::cast_slice_mut(&mut words[2..]));
                // A MethodTable starts with its flags and base size, some counts, and its parent.
                for (offset, &[flags, _, parent]) in (0..).step_by(8).zip(words.array_windows()) {
                    let is_generic = flags & HAS_COMPONENT_SIZE == 0 && flags & GENERICS_MASK != 0;
                    let base_size = flags >> 32;
                    if is_generic && (24..1 << 16).contains(&base_size) && base_size % 8 == 0 {
                        candidates.push((page + offset - 16, parent));
                    }
                }
            }
        }
        candidates
    }

    /// Whether its EEClass points back to it, or to the instantiation that it shares code with. The
    /// DAC's own check crashes on some bytes that are no MethodTable.
    pub(super) fn has_own_ee_class(&self, method_table: u64) -> bool {
        let link =
            |method_table: u64| (self.target).u64(method_table.checked_add(EE_CLASS_OR_CANONICAL)?);
        let check = || {
            let own = link(method_table)?;
            let canonical = if own & 3 == 0 { method_table } else { own & !3 };
            let ee_class = link(canonical).filter(|ee_class| ee_class & 3 == 0)?;
            (0..EE_CLASS_HEAD_WORDS)
                .find(|word| self.target.u64(ee_class.wrapping_add(8 * word)) == Some(canonical))
        };
        check().is_some()
    }
}
