use super::*;
use crate::{
    analysis::{
        Heap,
        classes::plain_name,
        test_heap::{TestHeap, work},
    },
    heap::RootKind,
};

fn paths_to(heap: &Heap, name: &str) -> Vec<String> {
    let is_target = |node| heap.classes().of_node(&heap.graph, node).name == name;
    let found = holders(heap, is_target, None, 10, work()).unwrap();
    let line = |holder: &Holder| format!("{} x {}", holder.total.count, holder.path.join(" > "));
    found.iter().map(line).collect()
}

#[test]
fn a_collections_storage_is_folded_but_arrays_that_it_contains_are_not() {
    let mut heap = TestHeap::default();
    let array = heap.static_list("Buffers", "System.Byte[]");
    (0..3).for_each(|_| _ = heap.add_under(array, "System.Byte[]", 100));
    assert_eq!(
        paths_to(&heap.build(), "System.Byte[]"),
        ["3 x static Buffers > List<byte[]> > byte[]"]
    );
}

#[test]
fn linked_lists_of_one_and_of_two_classes_are_folded() {
    let mut heap = TestHeap::default();
    let (mut plain, mut mixed) = (heap.add("Link", 24), heap.add("Job", 24));
    heap.hold("Head", plain);
    heap.hold("First", mixed);
    for _ in 0..500 {
        plain = heap.add_under(plain, "Link", 24);
        let step = heap.add_under(mixed, "Step", 24);
        mixed = heap.add_under(step, "Job", 24);
    }
    let heap = heap.build();
    assert_eq!(paths_to(&heap, "Link"), ["501 x static Head > Link"]);
    assert_eq!(paths_to(&heap, "Step"), ["500 x static First > Job > Step"]);
}

#[test]
fn each_independent_holder_is_shown_and_statics_come_before_a_shorter_stack_root() {
    let mut heap = TestHeap::default();
    let arrays = ["Index", "Cache"].map(|field| heap.static_list(field, "Order"));
    let (order, table) = (heap.add("Order", 24), heap.add("System.Object[]", 100));
    arrays.into_iter().for_each(|array| heap.link(array, order));
    heap.root(RootKind::Stack, order);
    heap.hold("Last", order);
    heap.root(RootKind::PinnedHandle, table);
    heap.link(table, order);
    let expected = [
        "1 x static Last > Order",
        "1 x static Cache > List<Order> > Order",
        "1 x static Index > List<Order> > Order",
        "1 x stack > Order",
    ];
    assert_eq!(paths_to(&heap.build(), "Order"), expected);
}

#[test]
fn objects_that_no_listed_root_reaches_still_have_a_path() {
    let mut heap = TestHeap::default();
    let (item, owner) = (heap.add("Item", 24), heap.add("Owner", 24));
    heap.link(owner, item);
    assert_eq!(
        paths_to(&heap.build(), "Item"),
        ["1 x unknown root > Owner > Item"]
    );
}

#[test]
fn what_two_owners_share_is_retained_by_neither() {
    let mut heap = TestHeap::default();
    let shared = heap.add("System.Byte[]", 10_000_000);
    for field in ["Left", "Right"] {
        let owner = heap.add("Owner", 24);
        heap.hold(field, owner);
        heap.link(owner, shared);
    }
    let heap = heap.build();
    assert_eq!(
        heap.retained(work()).unwrap().by_type(&heap.graph),
        [10_000_000, 48]
    );
    let tree = retained_tree(&heap, None, work()).unwrap();
    let shared = tree
        .steps
        .iter()
        .position(|step| step.label == Label::Shared)
        .unwrap();
    assert_eq!(tree.bytes_below()[shared], 10_000_000);
}

#[test]
fn a_plain_name_is_the_same_from_a_dump_and_from_a_walk() {
    let from_dump = "System.Collections.Generic.Dictionary<System.Int32,Shop.Cart+Line>+Entry<System.Int32,Shop.Cart+Line>[]";
    assert_eq!(plain_name(from_dump), "Entry<Int32,Line>[]");
    assert_eq!(
        plain_name("Entry<System.Int32,Line>[]"),
        "Entry<Int32,Line>[]"
    );
    assert_eq!(plain_name("Shop.Cart+<Add>d__3"), "<Add>d__3");
}

#[test]
fn a_list_that_is_entered_from_both_ends_shows_both_ways() {
    let mut heap = TestHeap::default();
    let (mut last, header) = (heap.add("Link", 24), heap.add("Header", 24));
    heap.hold("Oldest", last);
    heap.link(last, header);
    (1..100).for_each(|_| last = heap.add_under(last, "Link", 24));
    heap.link(header, last);
    assert_eq!(
        paths_to(&heap.build(), "Link"),
        [
            "99 x static Oldest > Link",
            "1 x static Oldest > Link > Header > Link"
        ]
    );
}

fn line_of(names: &[&str]) -> TestHeap {
    let mut heap = TestHeap::default();
    let first = heap.add(names[0], 24);
    heap.hold("Top", first);
    names[1..]
        .iter()
        .fold(first, |above, name| heap.add_under(above, name, 24));
    heap
}

#[test]
fn an_object_between_two_steps_of_one_type_is_not_folded_away() {
    let names = ["A", "Handle", "Slot", "Culprit", "Handle", "Slot", "Target"];
    assert_eq!(
        paths_to(&line_of(&names).build(), "Target"),
        [format!("1 x static Top > {}", names.join(" > "))]
    );
}

#[test]
fn what_is_left_out_of_a_long_or_winding_path_is_marked() {
    let long: Vec<String> = (0..300).map(|number| format!("Step{number}")).collect();
    let long: Vec<&str> = long.iter().map(String::as_str).collect();
    let winding = [
        "A", "B", "C", "A", "B", "D", "A", "B", "E", "A", "B", "F", "Target",
    ];
    for names in [&long[..], &winding] {
        let [path] = &paths_to(&line_of(names).build(), names[names.len() - 1])[..] else {
            panic!()
        };
        let (before, after) = path["1 x static Top > ".len()..]
            .split_once(" > (more) > ")
            .unwrap();
        let whole = names.join(" > ");
        assert!(
            whole.starts_with(before) && whole.ends_with(after),
            "{path}"
        );
    }
}

#[test]
fn the_edge_of_a_weak_table_is_labelled() {
    let mut heap = line_of(&["Key", "Field"]);
    let value = heap.add("Value", 24);
    heap.attach(0, value);
    let heap = heap.build();
    assert_eq!(
        paths_to(&heap, "Value"),
        ["1 x static Top > Key (weak table) > Value"]
    );
    assert_eq!(paths_to(&heap, "Field"), ["1 x static Top > Key > Field"]);
}

#[test]
fn the_picture_names_a_root_only_as_the_sole_holder() {
    let mut heap = TestHeap::default();
    let table = heap.add("System.Object[]", 100);
    heap.root(RootKind::PinnedHandle, table);
    let [alone, twice, referred_to, other] =
        ["Alone", "Twice", "ReferredTo", "Other"].map(|name| {
            let object = heap.add_under(table, name, 24);
            heap.hold(name, object);
            object
        });
    heap.hold("Again", twice);
    heap.link(other, referred_to);
    let part = heap.add_under(alone, "Part", 24);
    heap.link(part, alone);
    let heap = heap.build();
    let tree = retained_tree(&heap, None, work()).unwrap();
    let paths: Vec<String> = (0..tree.steps.len() as u32)
        .map(|it| tree.names(it, heap.classes()).join(" > "))
        .collect();
    for path in [
        "static Alone > Alone",
        "several holders > Twice",
        "several holders > ReferredTo",
    ] {
        assert!(paths.iter().any(|it| it == path), "{paths:#?}");
    }
}

#[test]
fn a_class_that_only_shares_its_name_with_the_frameworks_gives_no_advice() {
    let cause = |context: &str| {
        let heap = line_of(&[context, "Value"]).build();
        holders(&heap, |node| node == 1, None, 1, work()).unwrap()[0].cause
    };
    assert_eq!(
        cause("System.Threading.ExecutionContext"),
        Some(crate::analysis::Cause::AsyncLocal)
    );
    assert_eq!(cause("System.Management.Automation.ExecutionContext"), None);
}
