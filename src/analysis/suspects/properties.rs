//! What holds for any series.

use proptest::{collection::vec, prelude::*};
use rustc_hash::FxHashSet;

use super::{Findings, Standing, Suspect, tests::search};
use crate::{
    analysis::{
        Heap, Summary,
        test_heap::{TestHeap, work},
    },
    heap::RootKind,
};

const NAMES: [&str; 8] = [
    "Shop.A",
    "Shop.B",
    "Shop.C",
    "System.Thing",
    "Shop.A[]",
    "Shop.B[]",
    "System.Byte[]",
    "System.String",
];

/// An object's class and size, and the earlier objects that refer to it or that it refers to.
type Added = (usize, u64, Vec<(prop::sample::Index, bool)>);

/// The first `count` objects. A quarter of all references come from one of the first few, which makes
/// those the containers.
fn random_heap(objects: &[Added], count: usize) -> Heap {
    let mut heap = TestHeap::default();
    for (node, (name, size, links)) in objects[..count].iter().enumerate() {
        let name = if node < 6 { [4, 5, 0][node % 3] } else { *name };
        heap.add(NAMES[name], 24 + (8 << size));
        if node < 6 {
            heap.root(
                [RootKind::Stack, RootKind::StrongHandle][node % 2],
                node as u32,
            );
            continue;
        }
        for (place, &(other, is_back)) in links.iter().enumerate() {
            let other = other.index(if other.index(1000) % 4 == 0 { 6 } else { node }) as u32;
            match is_back && place > 0 {
                true => heap.link(node as u32, other),
                false => heap.link(other, node as u32),
            }
        }
    }
    heap.hold("First", 0);
    heap.hold("Second", 2);
    heap.build()
}

/// Whether objects of these classes lead from one to the next, through others of the same class.
fn exists(heap: &Heap, path: &[String]) -> bool {
    let (graph, nodes) = (&heap.graph, 0..heap.graph.node_count());
    let is_of = |node: u32, step: &str| {
        let step = step
            .trim_start_matches("singleton ")
            .split(" (field")
            .next();
        Some(&*heap.classes().of_node(graph, node).display_name) == step
    };
    let first = usize::from(!path[0].starts_with("singleton "));
    let roots = graph
        .roots
        .iter()
        .filter(|root| super::super::paths::Label::from(*root).words() == path[0]);
    let mut reached: FxHashSet<u32> = match first {
        0 => nodes.clone().collect(),
        _ => roots.map(|root| root.node).collect(),
    };
    for step in path[first..].iter().filter(|&step| step != "object") {
        reached.retain(|&node| is_of(node, step));
        if reached.is_empty() {
            return false;
        }
        let mut pending = Vec::from_iter(reached.iter().copied());
        while let Some(node) = pending.pop() {
            let referrers = nodes
                .clone()
                .filter(|&other| graph.references(other).contains(&node));
            let kin = referrers.chain(graph.references(node).iter().copied());
            pending.extend(kin.filter(|&other| is_of(other, step) && reached.insert(other)));
        }
        reached = reached
            .iter()
            .flat_map(|&node| graph.references(node))
            .copied()
            .collect();
    }
    true
}

fn all_of(findings: &Findings) -> impl Iterator<Item = &Suspect> {
    findings.suspects.iter().chain(&findings.notes)
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    List,
    Chain,
    Event,
    Buffer,
}

/// A holder: how deep it lies, its shape, its item, its first count, and its gain in each interval.
type Holder = (usize, Shape, usize, u32, u32);

/// With the objects on the way to each holder, its container included.
fn program(holders: &[Holder], round: u32) -> (TestHeap, Vec<u32>) {
    let (mut heap, mut on_the_way) = (TestHeap::default(), Vec::new());
    for (number, &(depth, shape, item, first, gain)) in holders.iter().enumerate() {
        let (item, count) = (format!("Shop.Item{item}"), first + gain * round);
        let mut owner = heap.add("System.Host", 24);
        heap.hold(&format!("Host{number}"), owner);
        for level in 0..depth {
            owner = heap.add_under(owner, &format!("System.Layer{number}_{level}"), 24);
            on_the_way.push(owner);
        }
        let mut add = |heap: &mut TestHeap, above, name: &str, size| {
            on_the_way.push(heap.add_under(above, name, size));
            on_the_way[on_the_way.len() - 1]
        };
        match shape {
            Shape::List => {
                let list = add(
                    &mut heap,
                    owner,
                    &format!("System.Collections.Generic.List<{item}>"),
                    32,
                );
                let array = add(&mut heap, list, &format!("{item}[]"), 8 * u64::from(count));
                (0..count).for_each(|_| _ = heap.add_under(array, &item, 1000));
            }
            Shape::Chain => {
                let head = add(&mut heap, owner, &item, 1000);
                (1..count).fold(head, |last, _| heap.add_under(last, &item, 1000));
            }
            Shape::Event => {
                let event = add(&mut heap, owner, "System.Action", 64);
                let list = add(&mut heap, event, "System.Object[]", 8 * u64::from(count));
                for _ in 0..count {
                    let handler = heap.add_under(list, "System.Action", 64);
                    heap.add_under(handler, &item, 1000);
                }
            }
            Shape::Buffer => {
                let stream = add(&mut heap, owner, "System.IO.MemoryStream", 64);
                add(&mut heap, stream, "System.Byte[]", u64::from(count) << 13);
            }
        }
    }
    (heap, on_the_way)
}

fn holders() -> impl Strategy<Value = Vec<Holder>> {
    let shape = prop::sample::select(&[Shape::List, Shape::Chain, Shape::Event, Shape::Buffer][..]);
    vec(
        (
            1..5usize,
            shape,
            0..3usize,
            20..200u32,
            prop_oneof![Just(0), 30..80u32],
        ),
        1..6,
    )
}

/// Each suspect's standing, and its items in each capture.
fn verdict(series: [TestHeap; 3]) -> Vec<(Standing, Vec<u64>, u64)> {
    let findings = search(&series.map(TestHeap::build).each_ref(), &[], work()).unwrap();
    let figures = |it: &Suspect| {
        (
            it.standing,
            it.series.iter().map(|total| total.count).collect(),
            it.weight() >> 10,
        )
    };
    let mut verdict: Vec<_> = all_of(&findings).map(figures).collect();
    verdict.sort_by(|one, other| (&one.1, one.2).cmp(&(&other.1, other.2)));
    verdict
}

#[test]
fn figures_agree_and_every_printed_step_exists() {
    let object = (
        0..NAMES.len(),
        0..13u64,
        vec(any::<(prop::sample::Index, bool)>(), 1..4),
    );
    let suspects = std::cell::Cell::new(0);
    proptest!(crate::test_support::seeded(150), |(objects in vec(object, 150..400), length in 1..4usize)| {
        let series = [2, 3, 4].map(|quarters| random_heap(&objects, objects.len() * quarters / 4));
        let found = search(&series.each_ref()[3 - length..], &[], work()).unwrap();
        for suspect in all_of(&found) {
            suspects.set(suspects.get() + 1);
            prop_assert!(suspect.weight() <= suspect.retained_bytes);
            prop_assert!(suspect.series.is_sorted_by_key(|total| total.bytes));
            prop_assert!(exists(&series[2], &suspect.path), "{:?}", suspect.path);
            let of_type = Summary::of_types(&series[2]).types.into_iter().find(|it| it.0.name == suspect.type_name);
            let references = series[2].graph.edges.len() as u64;
            prop_assert!(suspect.count <= of_type.map_or(references, |it| 3 * it.1.count));
        }
        let held: u64 = all_of(&found).map(|suspect| suspect.retained_bytes).sum();
        prop_assert!(held <= Summary::of_types(&series[2]).total().bytes);
        if let Some(rest) = &found.unexplained {
            prop_assert_eq!(all_of(&found).map(Suspect::weight).sum::<u64>() + rest.bytes, found.whole_bytes);
        }
    });
    assert!(
        suspects.get() > 50,
        "only {} suspects were checked",
        suspects.get()
    );
}

proptest! {
    #![proptest_config(crate::test_support::seeded(200))]

    #[test]
    fn the_holders_that_grow_are_the_suspects(holders in holders()) {
        let found = verdict([0, 1, 2].map(|round| program(&holders, round).0));
        let counts = |&(_, shape, _, first, gain): &Holder| match shape {
            Shape::Buffer => vec![1; 3],
            _ => (0..3).map(|round| u64::from(first + gain * round)).collect(),
        };
        let mut growing: Vec<Vec<u64>> = holders.iter().filter(|holder| holder.4 > 0).map(counts).collect();
        growing.sort();
        prop_assert_eq!(found.into_iter().map(|suspect| suspect.1).collect::<Vec<_>>(), growing);
    }

    #[test]
    fn a_second_shorter_way_to_a_holder_changes_no_verdict(
        holders in holders(),
        target: prop::sample::Index,
        is_there: [bool; 3],
        is_direct: bool,
    ) {
        let shortened = [0, 1, 2].map(|round| {
            let (mut heap, on_the_way) = program(&holders, round);
            let (job, target) = (heap.add("Shop.Job", 24), *target.get(&on_the_way));
            heap.hold("Current", job);
            match is_there[round as usize] {
                true if is_direct => heap.hold("Another", target),
                true => heap.link(job, target),
                false => {}
            }
            heap
        });
        prop_assert_eq!(verdict(shortened), verdict([0, 1, 2].map(|round| program(&holders, round).0)));
    }
}
