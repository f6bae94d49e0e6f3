use super::*;
use crate::{
    analysis::{
        Heap, Pattern,
        test_heap::{TestHeap, work},
    },
    heap::RootKind,
};

/// `sessions` subscribers of a static event, each with a kilobyte, beside a steady table.
fn shop(sessions: u32) -> Heap {
    let mut heap = TestHeap::default();
    let table = heap.static_list("Prices", "Shop.Price");
    (0..100).for_each(|_| _ = heap.add_under(table, "Shop.Price", 40));
    let event = heap.add("System.EventHandler", 64);
    heap.hold("Changed", event);
    let list = heap.add_under(event, "System.Object[]", 8 * u64::from(sessions));
    for _ in 0..sessions {
        let handler = heap.add_under(list, "System.EventHandler", 64);
        let session = heap.add_under(handler, "Shop.CartSession", 24);
        heap.add_under(session, "System.Byte[]", 1000);
    }
    heap.build()
}

pub(super) fn search(heaps: &[&Heap], ignored: &[&str], work: Work<'_>) -> Result<Findings> {
    let (heap, earlier) = heaps.split_last().unwrap();
    let earlier = earlier
        .iter()
        .map(|heap| Summary::new(heap, work))
        .collect::<Result<Vec<_>>>()?;
    let options = Options {
        ignored_ids: ignored.iter().map(|&id| id.to_owned()).collect(),
        ..Options::default()
    };
    Ok(find(&Vec::from_iter(&earlier), heap, &options, work)?.0)
}

fn alone(heap: &Heap) -> Vec<Suspect> {
    search(&[heap], &[], work()).unwrap().suspects
}

fn findings<const N: usize>(heaps: [Heap; N]) -> Findings {
    search(&heaps.each_ref(), &[], work()).unwrap()
}

fn growing<const N: usize>(heaps: [Heap; N]) -> Result<Vec<Suspect>> {
    Ok(search(&heaps.each_ref(), &[], work())?.suspects)
}

#[track_caller]
fn only(suspects: Vec<Suspect>) -> Suspect {
    <[Suspect; 1]>::try_from(suspects)
        .unwrap()
        .into_iter()
        .next()
        .unwrap()
}

/// As the runtime's timers are: each goes to the queue of the processor that its thread is on.
#[test]
fn shards_that_grow_in_turns_are_one_leak_that_does_not_slow() {
    for firsts in [[500, 1400, 1500], [500, 1500, 1600], [500, 600, 1600]] {
        let sharded = |round: usize| {
            let mut heap = TestHeap::default();
            let shards = heap.add("Shop.Shard[]", 40);
            heap.hold("Shards", shards);
            for count in [firsts[round], 1000 * (round as u32 + 1) - firsts[round]] {
                let shard = heap.add_under(shards, "Shop.Shard", 24);
                let items = heap.add_under(shard, "Shop.Order[]", 8 * u64::from(count));
                fill(&mut heap, items, "Shop.Order", count);
            }
            heap.build()
        };
        let found = only(growing([0, 1, 2].map(sharded)).unwrap());
        assert_eq!((found.count, found.growth().unwrap().count), (3000, 2000));
    }
}

fn fill(heap: &mut TestHeap, array: u32, item: &str, count: u32) {
    (0..count).for_each(|_| _ = heap.add_under(array, item, 1000));
}

#[test]
fn a_growing_event_is_named_by_its_subscriber_with_an_id_that_is_fixed_for_good() {
    let found = findings([100, 200, 300].map(shop));
    let suspect = only(found.suspects);
    assert_eq!(
        suspect.path,
        ["static Changed", "EventHandler", "Shop.CartSession"]
    );
    // A slot, a delegate, a session and its kilobyte.
    let each = 8 + 64 + 24 + 1000;
    assert_eq!((suspect.count, suspect.retained_bytes), (300, 300 * each));
    assert_eq!(suspect.growth().unwrap().count, 200);
    assert!(suspect.weight().abs_diff(200 * each) < 8, "{suspect:?}");
    assert_eq!(
        suspect.weight() + found.unexplained.unwrap().bytes,
        200 * each
    );
    assert_eq!(
        (suspect.cause.unwrap().pattern(), &*suspect.id),
        (Pattern::Event, "5879a997")
    );
    assert_eq!(alone(&shop(5000))[0].id, suspect.id);
}

#[test]
fn growth_that_slows_is_a_note() {
    let found = findings([100, 900, 1000].map(shop));
    assert!(found.suspects.is_empty());
    assert_eq!(only(found.notes).standing, Standing::Slowing);
}

#[test]
fn growth_that_no_holder_explains_gets_the_paths_of_its_types() {
    let rest = findings([100, 900, 899].map(shop)).unexplained.unwrap();
    assert_eq!(
        (&*rest.types[0].name, rest.types[0].gained_bytes),
        ("System.Byte[]", 799_000)
    );
    let (path, share) = &rest.types[0].paths[0];
    assert_eq!(
        (path.join(" > "), *share),
        (
            "static Changed > EventHandler > Shop.CartSession > byte[]".to_owned(),
            1.0
        )
    );
}

/// Two lists of one type, in two fields or in two statics of one name.
fn twins(counts: [u32; 2], are_statics: bool) -> Heap {
    let mut heap = TestHeap::default();
    let owner = heap.add(
        if are_statics {
            "System.Object[]"
        } else {
            "Shop.Book"
        },
        32,
    );
    heap.root(RootKind::PinnedHandle, owner);
    for count in counts {
        let list = heap.add_under(owner, "System.Collections.Generic.List<Shop.Order>", 32);
        if are_statics {
            heap.hold("_all", list);
        }
        let array = heap.add_under(list, "Shop.Order[]", 100);
        fill(&mut heap, array, "Shop.Order", count);
    }
    heap.build()
}

#[test]
fn ignoring_one_of_two_twins_leaves_the_other() {
    for are_statics in [false, true] {
        let series = [[500, 100], [700, 200], [900, 300]].map(|counts| twins(counts, are_statics));
        let left = |ignored: &[&str]| {
            search(&series.each_ref(), ignored, work())
                .unwrap()
                .suspects
        };
        let [larger, smaller] = <[Suspect; 2]>::try_from(left(&[])).unwrap();
        assert_eq!(only(left(&[&larger.id])).count, 300);
        assert_eq!(only(left(&[&smaller.id.to_uppercase()])).count, 900);
        let second_alone =
            [[900, 100], [900, 200], [900, 300]].map(|counts| twins(counts, are_statics));
        assert_eq!(only(growing(second_alone).unwrap()).id, smaller.id);
    }
}

#[test]
fn a_linked_list_is_held_by_its_head_though_its_tail_is_nearer() {
    let list = |count: u32| {
        let mut heap = TestHeap::default();
        let owner = heap.add("System.Box", 24);
        heap.hold("Log", owner);
        let tail = (0..count).fold(owner, |last, _| heap.add_under(last, "Shop.Line", 1000));
        heap.hold("Latest", tail);
        heap.build()
    };
    assert_eq!(
        only(growing([100, 200, 300].map(list)).unwrap()).path,
        ["static Log", "Box", "Shop.Line"]
    );
}

#[test]
fn a_path_starts_below_our_own_objects_and_labels_a_weak_table() {
    let guarded = |count: u32| {
        let mut heap = TestHeap::default();
        let check = heap.add("Memory.Introspect.Testing.GrowthCheck", 24);
        heap.hold("Enclosing", check);
        let operation = heap.add_under(check, "System.Action", 64);
        let closure = heap.add_under(operation, "[]c__DisplayClass1_0", 24);
        let array = heap.add("Shop.Order[]", 100);
        heap.attach(closure, array);
        fill(&mut heap, array, "Shop.Order", count);
        heap.build()
    };
    assert_eq!(
        only(growing([100, 200, 300].map(guarded)).unwrap()).path,
        [
            "closure <>c__DisplayClass1_0 (weak table)",
            "Shop.Order[]",
            "Shop.Order"
        ]
    );
}

#[test]
fn items_that_are_each_of_another_class_are_one_suspect() {
    let rules = |count: u32| {
        let mut heap = TestHeap::default();
        let array = heap.static_list("Rules", "System.Object");
        (0..count)
            .for_each(|number| _ = heap.add_under(array, &format!("Shop.Rule{number}"), 1000));
        heap.build()
    };
    let suspect = only(growing([100, 200, 300].map(rules)).unwrap());
    assert_eq!(
        (suspect.path.join(" > "), suspect.count),
        ("static Rules > List<object> > object".to_owned(), 300)
    );
}

#[test]
fn lists_that_grow_on_several_threads_are_one_suspect() {
    let threads = |count: u32| {
        let mut heap = TestHeap::default();
        for _ in 0..40 {
            let list = heap.add("System.Collections.Generic.List<Shop.Order>", 32);
            heap.root(RootKind::ThreadStatic, list);
            let array = heap.add_under(list, "Shop.Order[]", 100);
            fill(&mut heap, array, "Shop.Order", count);
        }
        heap.build()
    };
    assert_eq!(
        only(growing([10, 20, 30].map(threads)).unwrap()).count,
        1200
    );
}

#[test]
fn what_dips_levels_off_or_is_small_is_no_suspect() {
    for sessions in [[100, 300, 299], [100, 900, 905], [100, 103, 106]] {
        assert!(
            growing(sessions.map(shop)).unwrap().is_empty(),
            "{sessions:?}"
        );
    }
    assert!(alone(&shop(500)).is_empty());
}

fn list_of(field: &str, item: &str, count: u32) -> TestHeap {
    let mut heap = TestHeap::default();
    let array = heap.static_list(field, item);
    (0..count).for_each(|_| _ = heap.add_under(array, item, 1000));
    heap
}

#[test]
fn objects_that_changed_holder_have_not_grown() {
    let heaps = ["Before", "After"].map(|field| list_of(field, "Shop.Order", 500).build());
    assert!(growing(heaps).unwrap().is_empty());
}

#[test]
fn growth_is_not_told_without_names() {
    let heaps = [100, 200].map(|count| list_of("Orders", "UNKNOWN 0x1", count).build());
    assert_eq!(
        growing(heaps).unwrap_err().kind(),
        crate::ErrorKind::Inconsistent
    );
}

#[test]
fn one_buffer_is_charged_to_its_owner() {
    let log = |megabytes: u64| {
        let mut heap = TestHeap::default();
        let owner = heap.add("Shop.Log", 24);
        heap.root(RootKind::Stack, owner);
        heap.add_under(owner, "System.Byte[]", megabytes << 20);
        heap.build()
    };
    for suspects in [alone(&log(8)), growing([1, 2, 3].map(log)).unwrap()] {
        assert_eq!(
            suspects
                .iter()
                .map(|suspect| &suspect.type_name)
                .collect::<Vec<_>>(),
            ["Shop.Log"]
        );
    }
}

#[test]
fn an_analysis_that_was_cancelled_or_over_budget_can_be_run_again() {
    use crate::{ErrorKind, budget::Budget, cancel::Cancel};
    let (heap, cancel, budget) = (shop(40_000), Cancel::default(), Budget::new(100_000));
    cancel.raise();
    let fail = |work| search(&[&heap], &[], work).unwrap_err().kind();
    assert_eq!(
        fail(Work {
            cancel: &cancel,
            ..work()
        }),
        ErrorKind::Cancelled
    );
    assert_eq!(
        fail(Work {
            budget: &budget,
            ..work()
        }),
        ErrorKind::OverBudget
    );
    assert_eq!((alone(&heap).len(), budget.used()), (1, 0));
}

/// `services` in a list, one of which has a linked list of `lines`.
fn host(services: u32, lines: u32) -> Heap {
    let mut heap = TestHeap::default();
    let array = heap.static_list("Services", "System.Accessor");
    let mut last = array;
    (0..services).for_each(|_| last = heap.add_under(array, "System.Accessor", 24));
    last = heap.add_under(last, "Shop.Journal", 24);
    (0..lines).for_each(|_| last = heap.add_under(last, "Shop.Line", 1000));
    heap.build()
}

#[test]
fn a_leak_in_one_of_many_services_is_not_blamed_on_their_list() {
    let series = [host(50, 1000), host(100, 2000), host(150, 3000)];
    for suspects in [alone(&series[2]), growing(series).unwrap()] {
        let [only] = &suspects[..] else {
            panic!("{suspects:?}")
        };
        assert_eq!(
            (&*only.type_name, only.count, only.cause),
            ("Shop.Line", 3000, None)
        );
    }
}

#[test]
fn literals_and_the_tables_of_new_threads_are_no_suspects() {
    let warming_up = |count: u32| {
        let mut heap = TestHeap::default();
        for _ in 0..count {
            heap.add("System.String", 200);
            let table = heap.add("System.Object[]", 200);
            heap.root(RootKind::Stack, table);
        }
        heap.build()
    };
    assert!(growing([100, 200, 300].map(warming_up)).unwrap().is_empty());
}

#[test]
fn a_sampled_file_is_scaled_and_says_so() {
    use serde_json::{Value, json};
    let mut graph = list_of("Orders", "Shop.Order", 500).build().graph;
    graph
        .shapes
        .iter_mut()
        .filter(|shape| shape.size == 1000)
        .for_each(|shape| shape.weight = 10.0);
    let file = tempfile::NamedTempFile::new().unwrap();
    let output = crate::os::OutputFile::create(file.path()).unwrap();
    crate::heap::gcdump::write(&graph, output, &Default::default()).unwrap();
    // Without the marker of our additions, it reads as another tool's file.
    let (mut bytes, marker) = (std::fs::read(&file).unwrap(), b"memory-introspect/");
    let at = bytes.windows(marker.len()).position(|text| text == marker);
    bytes[at.unwrap()] = b'_';
    std::fs::write(&file, bytes).unwrap();
    let run = |request: Value, inputs: &[&crate::Job]| {
        let job = crate::Job::start(&request.to_string(), inputs);
        job.wait().unwrap();
        job
    };
    let loaded = run(json!({ "request": "loadGraph", "path": file.path() }), &[]);
    let report = run(json!({ "request": "findLeaks" }), &[&loaded]).report();
    let report: Value = serde_json::from_str(&report).unwrap();
    let suspect = &report["result"]["suspects"][0];
    assert_eq!(
        [&suspect["count"], &suspect["retainedBytes"]],
        [5000, 5_000_100]
    );
    assert_eq!(report["warnings"][0]["kind"], "sampled");
}

#[test]
fn a_heavy_part_that_only_some_objects_have_is_charged_to_them_all() {
    let orders = |count: u32| {
        let mut heap = TestHeap::default();
        let array = heap.static_list("Orders", "Shop.Order");
        for number in 0..count {
            let order = heap.add_under(array, "Shop.Order", 100);
            if number % 10 == 0 {
                heap.add_under(order, "Shop.Attachment", 50_000);
            }
        }
        heap.build()
    };
    for suspects in [
        alone(&orders(900)),
        growing([300, 600, 900].map(orders)).unwrap(),
    ] {
        let [only] = &suspects[..] else {
            panic!("{suspects:?}")
        };
        assert_eq!(only.type_name, "Shop.Order");
    }
}

#[test]
fn an_outline_leaves_out_the_framework_far_above_the_holder() {
    let mut heap = TestHeap::default();
    let mut last = heap.add("System.Host", 24);
    heap.hold("Host", last);
    for name in [
        "System.Server",
        "System.Scope",
        "System.Site",
        "System.Gate",
        "System.Buffer",
    ] {
        last = heap.add_under(last, name, 24);
    }
    (0..3000).for_each(|_| last = heap.add_under(last, "Shop.Line", 1000));
    assert_eq!(
        alone(&heap.build())[0].outline,
        ["static Host", "(4 more)", "Gate", "Buffer", "Shop.Line"]
    );
}

#[test]
fn timers_that_are_spread_over_the_processors_queues_are_one_leak_of_timers() {
    for processors in [1, 2, 8] {
        let mut heap = TestHeap::default();
        let queues = heap.add("System.Threading.TimerQueue[]", 88);
        heap.hold("Instances", queues);
        for _ in 0..processors {
            let mut last = heap.add_under(queues, "System.Threading.TimerQueue", 80);
            for _ in 0..2000 / processors {
                last = heap.add_under(last, "System.Threading.TimerQueueTimer", 96);
                let callback = heap.add_under(last, "System.Threading.TimerCallback", 64);
                heap.add_under(callback, "Shop.Poller", 3000);
            }
        }
        let suspect = only(alone(&heap.build()));
        assert_eq!((suspect.count, suspect.cause), (2000, Some(Cause::Timer)));
    }
}
