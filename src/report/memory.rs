//! Where a process's memory is.

use serde::Serialize;

use super::{
    Report,
    text::{Align, Table, grouped, size},
};
use crate::{
    capture::GcFigures,
    os::{memory::Container, process::NativeUses},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MemoryReport {
    pid: u32,
    resident_bytes: u64,
    gc_heap_bytes: u64,
    gc_free_bytes: u64,
    other_native_bytes: u64,
    other_native: Option<OtherNative>,
    file_bytes: u64,
    threads: Option<u64>,
    container_limit_bytes: Option<u64>,
    container_used_bytes: Option<u64>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct OtherNative {
    stack_bytes: u64,
    code_bytes: u64,
    malloc_bytes: u64,
    rest_bytes: u64,
}

impl MemoryReport {
    /// The GC counts pages that were never touched, so its free space is cut to what is resident.
    pub fn new(
        pid: u32,
        resident: u64,
        (files, threads): (u64, Option<u64>),
        gc: &GcFigures,
        uses: Option<NativeUses>,
        container: Option<Container>,
    ) -> Self {
        let beside_heap = resident.saturating_sub(files).saturating_sub(gc.heap);
        let known = uses.map_or(0, |it| it.stacks + it.code + it.malloc);
        let gc_free_bytes =
            (gc.committed.saturating_sub(gc.heap)).min(beside_heap.saturating_sub(known));
        let other_native_bytes = (beside_heap - gc_free_bytes).max(known);
        Self {
            pid,
            resident_bytes: resident,
            gc_heap_bytes: gc.heap,
            gc_free_bytes,
            other_native_bytes,
            other_native: uses.map(|it| OtherNative {
                stack_bytes: it.stacks,
                code_bytes: it.code,
                malloc_bytes: it.malloc,
                rest_bytes: other_native_bytes - known,
            }),
            file_bytes: files,
            threads,
            container_limit_bytes: container.map(|found| found.limit),
            container_used_bytes: container.map(|found| found.used),
        }
    }
}

impl Report for MemoryReport {
    fn text(&self) -> String {
        let mut table = Table::new(&[("Memory", Align::Left), ("Size", Align::Right)]);
        let other = self.other_native;
        for (name, bytes) in [
            ("GC heap", Some(self.gc_heap_bytes)),
            ("GC free space", Some(self.gc_free_bytes)),
            ("Other native memory", Some(self.other_native_bytes)),
            ("  Thread stacks", other.map(|it| it.stack_bytes)),
            (
                "  Compiled code and loader heaps",
                other.map(|it| it.code_bytes),
            ),
            ("  malloc, in small blocks", other.map(|it| it.malloc_bytes)),
            ("  The rest", other.map(|it| it.rest_bytes)),
            ("Files", Some(self.file_bytes)),
            ("Resident", Some(self.resident_bytes)),
            ("Container use", self.container_used_bytes),
            ("Container limit", self.container_limit_bytes),
        ] {
            if let Some(bytes) = bytes {
                table.row(&[name, &size(bytes)]);
            }
        }
        if let Some(threads) = self.threads {
            table.row(&["Threads", &grouped(threads)]);
        }
        table.render()
    }
}
