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

#[test]
fn a_type_of_impossible_size_is_no_type() {
    let is_read = |below: &[u64], method_table: u64| {
        let words = [below, &[method_table]].concat();
        let address = 0x10_0000 + 8 * below.len() as u64;
        let runtime = open(&[(0x10_0000, &words), (0x9000, &[address, 0])]);
        Walker::new(&runtime).read(0x9000).is_some()
    };
    assert!(is_read(&[], (128 << 20) << 32));
    assert!(!is_read(&[], ((128 << 20) + 8) << 32));

    // An array of structs that are nothing but pointers.
    let is_read_with = |pointers: usize| {
        let gc_desc = [vec![1; pointers], vec![16, -(pointers as i64) as u64]].concat();
        is_read(&gc_desc, 24 << 32 | 0x8100_FFFF)
    };
    assert!(is_read_with(8192) && !is_read_with(8193));
}

#[test]
fn types_past_the_limit_are_not_read() {
    const TYPES: u64 = (1 << 20) + 1;
    let (tables, objects) = (1 << 30, 2 << 30);
    let words: Vec<u64> = (0..TYPES).flat_map(|it| [tables + 8 * it, 0]).collect();
    let runtime = open(&[(tables, &vec![24 << 32; TYPES as usize]), (objects, &words)]);
    let mut walker = Walker::new(&runtime);
    let unread = (0..TYPES).find(|it| walker.read(objects + 16 * it).is_none());
    assert_eq!(unread, Some(1 << 20));
}

#[test]
fn handle_tables_past_the_limit_are_refused_and_not_cut() {
    let (map, array, first) = (1 << 30, 2 << 30, 3 << 30);
    let tables_of = |count: u64| {
        let list: Vec<u64> = (0..count).map(|it| first + 8 * it).collect();
        let flags = vec![1; count as usize + 6];
        let runtime = open(&[
            (map, &[map + 8, map + 16, array]),
            (array, &list),
            (first, &flags),
        ]);
        super::handles::tables(runtime.memory(), map).map(|found| found.len())
    };
    assert_eq!([4096, 4097].map(tables_of), [Some(4096), None]);
}
