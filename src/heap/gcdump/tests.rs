use std::{fs, path::Path, time::Duration};

use proptest::{collection::vec, prelude::*};

use super::{input::Compact, write::write_within};
use crate::{
    budget::Budget,
    cancel::Cancel,
    context::Context,
    error::{ErrorKind, Result, Warning, WarningKind},
    heap::{self, Graph, GraphBuilder, Origin, RootKind},
    os::OutputFile,
};

/// One of everything that the format, or our additions to it, can hold.
fn sample() -> Graph {
    let mut builder = GraphBuilder::new(&Budget::unlimited());
    let objects: [(u64, u64, &[u64]); 7] = [
        (1, 24, &[0x1100, 0x1200]),
        (2, 32, &[0x1000]),
        (3, 32, &[]),
        (4, 40, &[]),
        (4, 20_000, &[]),
        (4, 3 << 30, &[]),
        (5, 24, &[]),
    ];
    for (address, (type_id, size, targets)) in (0x1000..).step_by(0x100).zip(objects) {
        builder
            .object(address, type_id, size, targets.len() as u64)
            .unwrap();
        targets
            .iter()
            .for_each(|&target| builder.reference(target).unwrap());
    }
    builder
        .root(0x1000, RootKind::Static, Some("Shop.Cache".into()))
        .unwrap();
    builder.root(0x1300, RootKind::Stack, None).unwrap();
    builder.root(0x1400, RootKind::PinnedHandle, None).unwrap();
    builder
        .root(0x1500, RootKind::ThreadStatic, Some("t_buffer".into()))
        .unwrap();
    builder.dependent_handle(0x1100, 0x1600).unwrap();
    let names = [
        "",
        "Shop.Größe日本🦀",
        "Twin",
        "Twin",
        "System.Byte[]",
        "[]c",
    ];
    let describe = |id| (names[id as usize].to_owned(), "/app/Shop.dll".to_owned());
    let mut graph = builder.finish(describe, &Cancel::default()).unwrap();
    graph.origin = Origin {
        has_used_sizes: false,
        is_survey: false,
        pid: 42,
        process_name: "Shop".into(),
        runtime_version: "10.0.0".into(),
        unix_ms: Some(1_700_000_000_000),
        is_32_bit: false,
        pause: Some(Duration::from_millis(12)),
        warnings: vec![Warning::new(WarningKind::Retried, "Walked twice.")],
        unfinalized: Vec::new(),
    };
    graph
}

fn save(graph: &Graph, path: &Path, limit: u64) -> Result<u64> {
    write_within(graph, OutputFile::create(path)?, limit, &Context::default())
}

fn to_bytes(graph: &Graph) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    save(graph, file.path(), u64::MAX).unwrap();
    fs::read(file.path()).unwrap()
}

fn from_bytes(bytes: &[u8]) -> Result<Graph> {
    let (file, context) = (tempfile::NamedTempFile::new().unwrap(), Context::default());
    fs::write(file.path(), bytes).unwrap();
    let input = crate::os::InputFile::open(file.path(), heap::size_limit, &context)?;
    heap::load(input, &Budget::new(8 << 20), &context)
}

fn assert_same(left: &Graph, right: &Graph) {
    let nodes = |graph: &Graph| {
        let describe = |node| {
            let references = graph.references(node).to_vec();
            (graph.addresses.get(node), *graph.shape(node), references)
        };
        (0..graph.node_count()).map(describe).collect::<Vec<_>>()
    };
    assert_eq!(nodes(left), nodes(right));
    assert_eq!((&left.types, &left.roots), (&right.types, &right.roots));
    assert_eq!(*left.dependent_edges, *right.dependent_edges);
    assert_eq!(left.origin, right.origin);
    assert_eq!(left.sampled, right.sampled);
}

/// Microsoft's reader has read this very file. Other bytes need that check again, and a new file
/// beside this one, which must open for good.
const PINNED: &[u8] = include_bytes!("../../../tests/stored/graph-v1.gcdump");

#[test]
fn the_layout_is_the_pinned_one() {
    assert_eq!(to_bytes(&sample()), PINNED);
}

#[test]
fn the_pinned_file_opens_whole() {
    assert_same(&from_bytes(PINNED).unwrap(), &sample());
}

#[test]
fn an_array_whose_references_span_many_batches_comes_back() {
    let mut builder = GraphBuilder::new(&Budget::unlimited());
    for node in 0..20_000 {
        let references = if node % 7_000 == 5 { 20_000 } else { node % 3 };
        builder
            .object(0x1000 + node * 32, 1, 24, references)
            .unwrap();
        (0..references).for_each(|target| builder.reference(0x1000 + target * 32).unwrap());
    }
    let graph = builder
        .finish(|_| Default::default(), &Cancel::default())
        .unwrap();
    assert_same(&from_bytes(&to_bytes(&graph)).unwrap(), &graph);
}

/// The sample as a dump would give it, with a field for some of its references.
fn sample_with_fields() -> Graph {
    let mut graph = sample();
    graph.types[0].fields = vec!["_left".into(), "Größe".into()];
    for field in [1, 2, 0, 0] {
        graph.edge_fields.push(field).unwrap();
    }
    graph
}

#[test]
fn field_names_come_back_from_a_new_file_and_from_the_pinned_one() {
    let pinned = include_bytes!("../../../tests/stored/graph-v1-fields.gcdump");
    for bytes in [&to_bytes(&sample_with_fields())[..], pinned] {
        let graph = from_bytes(bytes).unwrap();
        assert_same(&graph, &sample_with_fields());
        let names = [(0, 0), (0, 1), (1, 2)].map(|(node, edge)| graph.field_name(node, edge));
        assert_eq!(names, [Some("_left"), Some("Größe"), None]);
    }
}

#[test]
fn a_sampled_heap_keeps_its_weights() {
    let mut graph = sample();
    graph.shapes[1].weight = 12.5;
    assert_same(&from_bytes(&to_bytes(&graph)).unwrap(), &graph);

    graph.shapes[1].weight = 2e9;
    let error = from_bytes(&to_bytes(&graph)).err().unwrap();
    assert!(
        error.to_string().contains("sampling multipliers"),
        "{error}"
    );
}

#[test]
fn past_the_size_limit_nothing_is_left_and_an_old_file_stays_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (new, old) = (folder.path().join("new"), folder.path().join("old"));
    fs::write(&old, "before").unwrap();
    for limit in [10, PINNED.len() as u64 - 1] {
        for path in [&new, &old] {
            assert_eq!(
                save(&sample(), path, limit).unwrap_err().kind(),
                ErrorKind::TooLarge
            );
        }
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read(&old).unwrap(), b"before");
}

#[test]
fn a_file_cut_anywhere_says_so() {
    for length in 1..PINNED.len() {
        let error = from_bytes(&PINNED[..length]).err().unwrap();
        assert!(error.to_string().contains("cut short"), "{length}: {error}");
    }
}

#[test]
fn another_tools_file_with_few_reachable_objects_looks_truncated_only_at_that_tools_cap() {
    let mut graph = sample();
    graph.roots.retain(|root| root.kind == RootKind::Stack);
    let mut bytes = to_bytes(&graph);
    // Without its marker the log is free text, as in a peer's file.
    let marker = bytes.windows(3).position(|text| text == b"/1 ").unwrap();
    bytes[marker] = b' ';
    let warnings = from_bytes(&bytes).unwrap().origin.warnings;
    assert_eq!(warnings[0].kind, WarningKind::Unrooted);
    assert!(warnings[0].message.contains("1 of 7") && !warnings[0].message.contains("million"));
    super::import::inspect_foreign(&mut graph, 10_000_000, &Default::default()).unwrap();
    assert!(
        graph
            .origin
            .warnings
            .iter()
            .any(|it| it.kind == WarningKind::Truncated)
    );
}

#[test]
fn compact_integers_have_their_sign_in_the_first_group() {
    for (bytes, value) in [
        (&[0x3F][..], 63),
        (&[0x80, 0x40], 64),
        (&[0x40], -64),
        (&[0xFF, 0x3F], -65),
        (&[0x87, 0xFF, 0xFF, 0xFF, 0x7F], i32::MAX),
    ] {
        assert_eq!(Compact(bytes).next().unwrap(), value);
    }
}

proptest! {
    #![proptest_config(crate::test_support::seeded(400))]

    #[test]
    fn a_damaged_file_fails_cleanly_or_gives_a_sound_graph(
        changes in vec((0..PINNED.len(), any::<u8>()), 1..4),
    ) {
        let mut bytes = PINNED.to_vec();
        changes.into_iter().for_each(|(position, byte)| bytes[position] = byte);
        match from_bytes(&bytes) {
            Ok(graph) => {
                let nodes = graph.edges.iter().chain(graph.roots.iter().map(|root| &root.node));
                prop_assert!(nodes.into_iter().all(|&node| node < graph.node_count()));
            }
            Err(error) => prop_assert_ne!(error.kind(), ErrorKind::OverBudget),
        }
    }
}

#[test]
fn unfinalized_garbage_comes_back_from_a_new_file_and_from_the_pinned_one() {
    let mut graph = sample();
    graph.origin.unfinalized.push(heap::Unfinalized {
        type_name: "Shop.TempFile".to_owned(),
        count: 2,
        bytes: 48,
    });
    let pinned = include_bytes!("../../../tests/stored/graph-v1-unfinalized.gcdump");
    for bytes in [&to_bytes(&graph)[..], pinned] {
        assert_same(&from_bytes(bytes).unwrap(), &graph);
    }
}

fn with_allocations(change: impl FnOnce(&mut heap::Sampled)) -> Graph {
    let frame = |method: &str, assembly: &str, line: Option<u32>| heap::SourceFrame {
        method: method.to_owned(),
        assembly: assembly.to_owned(),
        file: line.map(|_| "C:\\src\\Größe.cs".to_owned()),
        line,
    };
    let mut sampled = heap::Sampled {
        frames: vec![
            frame("System.GC.AllocateArray", "System.Private.CoreLib", None),
            frame("Shop.Orders.Place", "Shop", Some(14)),
        ],
        stacks: vec![vec![1], vec![0, 1]],
        samples: vec![(1, 0, 102_400), (5, 1, 3 << 30)],
    };
    change(&mut sampled);
    let mut graph = sample();
    graph.sampled = Some(sampled);
    graph
}

#[test]
fn allocations_come_back_from_a_new_file_and_from_the_pinned_one() {
    let graph = with_allocations(|_| ());
    let pinned = include_bytes!("../../../tests/stored/graph-v1-allocations.gcdump");
    for bytes in [&to_bytes(&graph)[..], pinned] {
        assert_same(&from_bytes(bytes).unwrap(), &graph);
    }
}

#[test]
fn allocations_that_do_not_fit_together_or_are_past_a_limit_are_refused() {
    let changes: [fn(&mut heap::Sampled); 5] = [
        |it| it.samples[0].0 = 7,
        |it| it.samples[0].1 = 2,
        |it| it.stacks[0][0] = 2,
        |it| it.stacks[0] = vec![0; 65],
        |it| it.frames[0].method = "m".repeat(4097),
    ];
    for change in changes {
        let refusal = from_bytes(&to_bytes(&with_allocations(change))).err();
        assert_eq!(refusal.map(|it| it.kind()), Some(ErrorKind::InvalidFile));
    }
}
