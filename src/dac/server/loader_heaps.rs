//! The native heaps in which the runtime keeps its types, its stubs and compiled code.

use std::{
    collections::BTreeSet,
    ffi::{CStr, c_char},
};

use super::{
    Dac,
    abi::{CODEHEAP_HOST, LoaderHeapKindExplicitControl, MOST_LOADER_HEAPS, VISITHEAP},
    com::{self, Callback},
};
use crate::dac::model::LoaderHeap;

/// By `VCSHeapType`.
const STUB_HEAPS: [&str; 5] = [
    "IndcellHeap",
    "LookupHeap",
    "ResolveHeap",
    "DispatchHeap",
    "CacheEntryHeap",
];

/// The DAC passes its callback no context to keep them in.
static BLOCKS: parking_lot::Mutex<Vec<(u64, u64)>> = parking_lot::Mutex::new(Vec::new());

extern "C" fn note_block(start: u64, size: u64, _is_current: i32) {
    BLOCKS.lock().push((start, size));
}

/// The start and size of each block that `traverse` visits.
pub(super) fn blocks(traverse: impl FnOnce(VISITHEAP) -> Option<i32>) -> Vec<(u64, u64)> {
    traverse(Callback(note_block));
    std::mem::take(&mut *BLOCKS.lock())
}

fn heap(owner: Option<u64>, name: &str, blocks: &[(u64, u64)]) -> LoaderHeap {
    LoaderHeap {
        collectible_allocator: owner,
        name: name.to_owned(),
        blocks: blocks.len() as u64,
        bytes: blocks.iter().map(|it| it.1).fold(0, u64::saturating_add),
    }
}

impl Dac {
    pub(super) fn loader_heaps(&self) -> Option<Vec<LoaderHeap>> {
        let mut heaps = match self.sos13.is_null() {
            true => self.heaps_of_domain(self.domain()?)?,
            false => self.heaps_of_allocators(self.domain()?)?,
        };
        let manager = self.sos.GetJitManagerList(1)?.managerAddr;
        let of_code = com::whole_list(|it| self.sos.GetCodeHeapList(manager, it))?;
        heaps.extend(of_code.into_iter().map(|it| match it.codeHeapType {
            CODEHEAP_HOST => {
                let size = it.currentAddr.saturating_sub(it.LoaderHeap);
                heap(None, "HostCodeHeap", &[(it.LoaderHeap, size)])
            }
            _ => heap(None, "LoaderCodeHeap", &self.blocks_of_code(it.LoaderHeap)),
        }));
        Some(heaps)
    }

    fn blocks_of_code(&self, heap: u64) -> Vec<(u64, u64)> {
        blocks(|visit| match self.sos13.is_null() {
            // The older method expects a class that has a vtable before the same fields.
            true => self.sos.TraverseLoaderHeap(heap.wrapping_sub(8), visit),
            false => (self.sos13).TraverseLoaderHeap(heap, LoaderHeapKindExplicitControl, visit),
        })
    }

    /// Before .NET 8, which does not tell those of collectible assemblies.
    fn heaps_of_domain(&self, domain: u64) -> Option<Vec<LoaderHeap>> {
        let data = self.sos.GetAppDomainData(domain)?;
        let own = [
            ("LowFrequencyHeap", data.pLowFrequencyHeap),
            ("HighFrequencyHeap", data.pHighFrequencyHeap),
            ("StubHeap", data.pStubHeap),
        ]
        .map(|(name, it)| {
            heap(
                None,
                name,
                &blocks(|visit| self.sos.TraverseLoaderHeap(it, visit)),
            )
        });
        let of_stubs = (0..).zip(STUB_HEAPS).map(|(kind, name)| {
            heap(
                None,
                name,
                &blocks(|visit| self.sos.TraverseVirtCallStubHeap(domain, kind, visit)),
            )
        });
        Some(own.into_iter().chain(of_stubs).collect())
    }

    fn heaps_of_allocators(&self, domain: u64) -> Option<Vec<LoaderHeap>> {
        let names = com::list(MOST_LOADER_HEAPS, |it| {
            self.sos13.GetLoaderAllocatorHeapNames(it)
        })?;
        // SAFETY: each is a literal of the DAC, which is never unloaded.
        let name = |&it: &*const c_char| unsafe { CStr::from_ptr(it) }.to_string_lossy();
        let global = self.sos13.GetDomainLoaderAllocator(domain)?;
        let of_module = |it| Some(self.sos.GetModuleData(it)?.LoaderAllocator);
        let allocators = BTreeSet::from_iter(
            self.module_addresses()?
                .filter_map(of_module)
                .chain([global]),
        );
        // A collectible allocator has one heap under several names.
        let (mut heaps, mut seen) = (Vec::new(), BTreeSet::from([0]));
        for allocator in allocators.into_iter().filter(|&it| it != 0) {
            let (mut addresses, mut kinds) = ([0; MOST_LOADER_HEAPS], [0; MOST_LOADER_HEAPS]);
            let count = MOST_LOADER_HEAPS as u32;
            (self.sos13).GetLoaderAllocatorHeaps(
                allocator,
                count,
                &mut addresses,
                &mut kinds,
                &mut 0,
            )?;
            for ((name, address), kind) in names.iter().map(name).zip(addresses).zip(kinds) {
                let found = seen
                    .insert(address)
                    .then(|| blocks(|it| self.sos13.TraverseLoaderHeap(address, kind, it)));
                heaps.extend(
                    found.map(|it| heap((allocator != global).then_some(allocator), &name, &it)),
                );
            }
        }
        Some(heaps)
    }
}
