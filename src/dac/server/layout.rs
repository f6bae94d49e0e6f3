//! The threads, and where the collector keeps its objects.

use rustc_hash::FxHashSet;

use super::{
    Dac,
    abi::{FINALIZATION_FILL_POINTERS, GcDacVars, heap_segment_flags_readonly},
    com,
};
use crate::dac::model::{FinalizerQueue, Generation, Layout, Segment, Thread};

const GENERATIONS: [Generation; 5] = [
    Generation::Gen0,
    Generation::Gen1,
    Generation::Gen2,
    Generation::Large,
    Generation::Pinned,
];

impl Dac {
    /// What a Mini dump lacks is left empty.
    pub(super) fn layout(&self) -> Layout {
        let mut layout = Layout {
            threads: self.threads(),
            has_statics_by_type: !self.sos14.is_null(),
            ..Layout::default()
        };
        layout
            .allocation_contexts
            .extend(layout.threads.iter().map(|thread| thread.allocation));
        if self.read_heaps(&mut layout).is_none() {
            layout.segments.clear();
        }
        layout.put_in_order();
        layout
    }

    pub(super) fn threads(&self) -> Vec<Thread> {
        let (mut threads, mut seen) = (Vec::new(), FxHashSet::default());
        let Some(store) = self.sos.GetThreadStoreData() else {
            return threads;
        };
        let mut address = store.firstThread;
        while address != 0 && seen.insert(address) {
            let Some(data) = self.sos.GetThreadData(address) else {
                break;
            };
            let (mut base, mut limit) = (0, 0);
            (self.sos).GetStackLimits(address, &mut base, &mut limit, &mut 0);
            threads.push(Thread {
                address,
                managed_id: data.corThreadId,
                os_id: data.osThreadId,
                state: data.state,
                is_cooperative: data.preemptiveGCDisabled != 0,
                is_finalizer: address == store.finalizerThread,
                allocation: (data.allocContextPtr, data.allocContextLimit),
                last_exception_handle: data.lastThrownObjectHandle,
                stack: (limit, base),
                last_frame: data.pFrame,
            });
            address = data.nextThread;
        }
        threads
    }

    fn read_heaps(&self, layout: &mut Layout) -> Option<()> {
        let (globals, gc) = (self.sos.GetUsefulGlobals()?, self.sos.GetGCHeapData()?);
        layout.string_type = globals.StringMethodTable;
        layout.free_type = globals.FreeMethodTable;
        layout.is_server = gc.bServerMode != 0;
        layout.is_inside_gc = gc.bGcStructuresValid == 0;
        let heaps = layout.is_server.then_some(gc.HeapCount);
        layout.handle_table_map = self.handle_table_map(heaps).unwrap_or(0);
        if !layout.is_server {
            return self.read_heap(0, None, layout);
        }
        let count = gc.HeapCount as usize;
        (0..)
            .zip(com::list(count, |heaps| self.sos.GetGCHeapList(heaps))?)
            .try_for_each(|(number, heap)| self.read_heap(number, Some(heap), layout))
    }

    fn handle_table_map(&self, server_heaps: Option<u32>) -> Option<u64> {
        let field = |offset: u64| self.target.u64(self.gc_dac_vars.checked_add(offset)?);
        let heaps = || Some(self.target.u64(field(GcDacVars::n_heaps)?)? as u32);
        let is_it = field(GcDacVars::total_generation_count)? == GENERATIONS.len() as u64
            && (server_heaps.is_none() || heaps() == server_heaps);
        field(GcDacVars::handle_table_map).filter(|_| is_it)
    }

    /// The workstation collector's one heap has no address.
    fn read_heap(&self, number: u32, heap: Option<u64>, layout: &mut Layout) -> Option<()> {
        let details = match heap {
            Some(heap) => self.sos.GetGCHeapDetails(heap)?,
            None => self.sos.GetGCHeapStaticData()?,
        };
        let generations = com::list(GENERATIONS.len(), |list| match heap {
            Some(heap) => self.sos8.GetGenerationTableSvr(heap, list),
            None => self.sos8.GetGenerationTable(list),
        })?;
        let ends = com::list(2 * FINALIZATION_FILL_POINTERS, |list| match heap {
            Some(heap) => self.sos8.GetFinalizationFillPointersSvr(heap, list),
            None => self.sos8.GetFinalizationFillPointers(list),
        })?;
        // Each fill pointer ends a part of the queue. The first, of the pinned heap, stays empty.
        let [start, _, _, _, registered, _, ready] = *ends.first_chunk()?;
        layout.finalizer_queues.push(FinalizerQueue {
            registered: (start, registered),
            ready: (registered, ready),
        });
        layout.has_regions = details.saved_sweep_ephemeral_seg == u64::MAX;
        let youngest = generations.first()?;
        (layout.allocation_contexts).push((youngest.allocContextPtr, youngest.allocContextLimit));
        let mut seen = FxHashSet::default();
        // Without regions, the young generations lie at the end of the last segment of the old one.
        let rows = generations.iter().zip(GENERATIONS);
        for (row, generation) in rows.clone().skip(if layout.has_regions { 0 } else { 2 }) {
            let mut address = row.start_segment;
            while address != 0 && seen.insert(address) {
                let data = self.sos.GetHeapSegmentData(address)?;
                let is_ephemeral = address == details.ephemeral_heap_segment;
                let mut segment = Segment {
                    address,
                    heap: number,
                    generation: match data.flags & heap_segment_flags_readonly {
                        0 => generation,
                        _ => Generation::Frozen,
                    },
                    start: data.mem,
                    end: match is_ephemeral {
                        true => details.alloc_allocated,
                        false => data.allocated,
                    },
                    committed_end: data.committed,
                };
                if is_ephemeral && !layout.has_regions {
                    for (young, generation) in rows.clone().take(2) {
                        let start = young.allocation_start.max(segment.start).min(segment.end);
                        layout.segments.push(Segment {
                            generation,
                            start,
                            ..segment
                        });
                        (segment.end, segment.committed_end) = (start, start);
                    }
                }
                layout.segments.push(segment);
                address = data.next;
            }
        }
        Some(())
    }
}
