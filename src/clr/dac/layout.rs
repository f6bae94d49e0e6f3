//! The threads, and where the collector keeps its objects.

use rustc_hash::FxHashSet;

use super::{Dac, com::out};
use crate::{
    clr::model::{FinalizerQueue, Generation, Layout, Segment, Thread},
    limits::CLR_HEAPS,
};

const GENERATIONS: [Generation; 5] = [
    Generation::Gen0,
    Generation::Gen1,
    Generation::Gen2,
    Generation::Large,
    Generation::Pinned,
];
const IS_FROZEN: u64 = 1;

/// Its first segment, where it starts without regions, and its allocation pointer and limit.
type GenerationRow = [u64; 4];

impl Dac {
    /// What a Mini dump lacks is left empty.
    pub(super) fn layout(&self) -> Layout {
        let mut layout = Layout {
            threads: self.threads(),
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
        // SAFETY: slot 3 is `GetThreadStoreData`.
        let Some(store) = (unsafe { self.sos.record(3, &[]) }) else {
            return threads;
        };
        let mut address = store.u64(24);
        while address != 0 && seen.insert(address) {
            // SAFETY: slot 17 is `GetThreadData`.
            let Some(data) = (unsafe { self.sos.record(17, &[address]) }) else {
                break;
            };
            let (mut base, mut limit, mut frame) = (0u64, 0u64, 0u64);
            // SAFETY: slot 19 is `GetStackLimits`.
            unsafe {
                self.sos.call(
                    19,
                    &[address, out(&mut base), out(&mut limit), out(&mut frame)],
                )
            };
            threads.push(Thread {
                address,
                managed_id: data.u32(0),
                os_id: data.u32(4),
                state: data.u32(8),
                is_cooperative: data.u32(12) != 0,
                is_finalizer: address == store.u64(32),
                allocation: (data.u64(16), data.u64(24)),
                last_exception_handle: data.u64(88),
                managed_stack: (limit..base).contains(&frame).then_some((frame, base)),
            });
            address = data.u64(96);
        }
        threads
    }

    fn read_heaps(&self, layout: &mut Layout) -> Option<()> {
        // SAFETY: slots 70 and 46 are `GetUsefulGlobals` and `GetGCHeapData`.
        let (globals, gc) = unsafe { (self.sos.record(70, &[])?, self.sos.record(46, &[])?) };
        (layout.string_type, layout.free_type) = (globals.u64(8), globals.u64(32));
        (layout.is_server, layout.is_inside_gc) = (gc.u32(0) != 0, gc.u32(4) == 0);
        if !layout.is_server {
            return self.read_heap(0, None, layout);
        }
        // SAFETY: slot 47 is `GetGCHeapList`, which insists on the exact count.
        let heaps: Vec<u64> = unsafe {
            self.sos
                .list(47, &[], (gc.u32(8) as usize).min(CLR_HEAPS))?
        };
        (0..)
            .zip(heaps)
            .try_for_each(|(number, heap)| self.read_heap(number, Some(heap), layout))
    }

    fn read_heap(&self, number: u32, heap: Option<u64>, layout: &mut Layout) -> Option<()> {
        let [details, table, pointers] = if heap.is_some() {
            [48, 6, 7]
        } else {
            [49, 4, 5]
        };
        // SAFETY: these are `GetGCHeapDetails`, `GetGenerationTableSvr` and
        // `GetFinalizationFillPointersSvr`, or their workstation forms, which take no heap.
        let (details, table, pointers) = unsafe {
            (
                self.sos.record(details, heap.as_slice())?,
                self.sos8
                    .list::<GenerationRow>(table, heap.as_slice(), GENERATIONS.len())?,
                self.sos8.list::<u64>(pointers, heap.as_slice(), 16)?,
            )
        };
        // Each fill pointer ends a part of the queue: the oldest generations', then those ready.
        let at = |index: usize| pointers.get(index).copied();
        layout.finalizer_queues.push(FinalizerQueue {
            registered: (at(0)?, at(4)?),
            ready: (at(4)?, at(6)?),
        });
        layout.has_regions = details.u64(40) == u64::MAX;
        layout
            .allocation_contexts
            .push((table.first()?[2], table.first()?[3]));
        let (ephemeral, ephemeral_end) = (details.u64(200), details.u64(8));
        let mut seen = FxHashSet::default();
        // Without regions, the young generations lie at the end of the last segment of the old one.
        for (row, generation) in
            table
                .iter()
                .zip(GENERATIONS)
                .skip(if layout.has_regions { 0 } else { 2 })
        {
            let mut address = row[0];
            while address != 0 && seen.insert(address) {
                // SAFETY: slot 50 is `GetHeapSegmentData`.
                let data = unsafe { self.sos.record(50, &[address])? };
                let mut segment = Segment {
                    address,
                    heap: number,
                    generation: if data.u64(72) & IS_FROZEN == 0 {
                        generation
                    } else {
                        Generation::Frozen
                    },
                    start: data.u64(40),
                    end: if address == ephemeral {
                        ephemeral_end
                    } else {
                        data.u64(8)
                    },
                    committed_end: data.u64(16),
                };
                if address == ephemeral && !layout.has_regions {
                    for (young, generation) in table.iter().zip(GENERATIONS).take(2) {
                        let start = young[1].max(segment.start).min(segment.end);
                        layout.segments.push(Segment {
                            generation,
                            start,
                            ..segment
                        });
                        (segment.end, segment.committed_end) = (start, start);
                    }
                }
                layout.segments.push(segment);
                address = data.u64(48);
            }
        }
        Some(())
    }
}
