//! Core files that no runtime writes, most of them from fuzzing.

use super::{Runtime, Walker, live_graph};
use crate::{
    budget::Budget,
    context::Context,
    heap::Graph,
    image::test_core::{ARRAY_TYPE, HEAP, LOAD, bytes, elf, parts},
};

/// The small heap, and further memory.
fn open(extra: &[(u64, &[u64])]) -> Runtime {
    let mut segments = parts();
    segments.extend(extra.iter().map(|&(at, words)| (LOAD, at, bytes(words))));
    open_segments(&segments)
}

fn open_segments(segments: &[(u64, u64, Vec<u8>)]) -> Runtime {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("core");
    std::fs::write(&path, elf(segments)).unwrap();
    Runtime::open_without_dac(&path, folder.path()).unwrap()
}

fn graph(runtime: &Runtime) -> Graph {
    live_graph(runtime, &Budget::unlimited(), &Context::default()).unwrap()
}

fn references(runtime: &Runtime, address: u64) -> Vec<(u64, u64)> {
    let (mut walker, mut found) = (Walker::new(runtime), Vec::new());
    let object = walker.read(address).unwrap();
    let visit = |offset, target| {
        found.push((offset, target));
        Ok(())
    };
    walker.references(&object, visit).unwrap();
    found
}

#[test]
fn the_seed_of_the_fuzzer_is_a_sound_heap() {
    let graph = graph(&open(&[]));
    assert_eq!((graph.node_count(), graph.origin.warnings.len()), (5, 0));
}

#[test]
fn an_array_that_claims_billions_of_elements_is_read_only_where_the_dump_has_memory() {
    const ARRAY: u64 = 1 << 20;
    const FAR: u64 = 24 << 30;
    // Types with one run of pointers, and with a pointer in each struct of 24 bytes.
    let run = [-24i64 as u64, 16, 1, 24 << 32 | 0x8100_0008];
    let structs = [16 << 32 | 1, 16, -1i64 as u64, 24 << 32 | 0x8100_0018];
    let whole = [(16, 1), (FAR, 2), (FAR + 8, 3), (FAR + 16, 4)];
    for (method_table, expected) in [(run, &whole[..]), (structs, &[whole[0], whole[3]])] {
        let runtime = open(&[
            (0x8000, &method_table),
            (ARRAY, &[0x8018, u32::MAX.into(), 1]),
            (ARRAY + FAR, &[2, 3, 4]),
        ]);
        assert_eq!(references(&runtime, ARRAY), expected);
    }
}

#[test]
fn memory_at_the_top_of_the_address_space_holds_no_objects() {
    let top = u64::MAX - 31;
    let runtime = open(&[(top, &[ARRAY_TYPE, 100, HEAP])]);
    assert!(Walker::new(&runtime).read(top).is_none());
}

#[test]
fn a_segment_that_ends_at_the_last_address_leaves_the_others_readable() {
    let mut segments = parts();
    let frozen = bytes(&[u64::MAX - 64, u64::MAX, 0, 1]);
    segments[1].2[6 * 32..7 * 32].copy_from_slice(&frozen);
    assert_eq!(graph(&open_segments(&segments)).node_count(), 5);
}

#[test]
fn segments_whose_sizes_overflow_together_leave_the_others_readable() {
    let mut segments = parts();
    let frozen = bytes(&[1 << 40, u64::MAX, 0, 1].repeat(2));
    segments[1].2[5 * 32..7 * 32].copy_from_slice(&frozen);
    assert_eq!(graph(&open_segments(&segments)).node_count(), 4);
}

#[test]
fn a_type_whose_gc_desc_has_no_pointer_is_no_type() {
    let method_table = [0, 16, -1i64 as u64, 24 << 32 | 0x8100_FFFF];
    let runtime = open(&[
        (0x8000, &method_table),
        (0x9000, &[0x8018, u32::MAX.into()]),
    ]);
    assert!(Walker::new(&runtime).read(0x9000).is_none());
}
