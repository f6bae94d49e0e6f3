use super::*;
use crate::{
    analysis::{
        Heap,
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
    let tree = retained_tree(&heap, work()).unwrap();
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
fn a_list_that_is_entered_from_both_ends_is_one_path() {
    let mut heap = TestHeap::default();
    let (mut last, header) = (heap.add("Link", 24), heap.add("Header", 24));
    heap.hold("Oldest", last);
    heap.link(last, header);
    (1..100).for_each(|_| last = heap.add_under(last, "Link", 24));
    heap.link(header, last);
    assert_eq!(
        paths_to(&heap.build(), "Link"),
        ["100 x static Oldest > Link"]
    );
}
