use super::*;
use crate::{
    analysis::test_heap::{TestHeap, work},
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

fn alone(heap: &Heap) -> Vec<Suspect> {
    find(heap, &[], Thresholds::default(), work()).unwrap()
}

fn growing<const N: usize>(heaps: [Heap; N]) -> Result<Vec<Suspect>> {
    let summaries = heaps
        .each_ref()
        .map(|heap| Summary::new(heap, work()).unwrap());
    find(
        &heaps[N - 1],
        &summaries.each_ref(),
        Thresholds::default(),
        work(),
    )
}

#[test]
fn a_growing_event_is_named_by_its_subscriber_with_an_id_that_is_fixed_for_good() {
    let suspects = growing([100, 200, 300].map(shop)).unwrap();
    let [only] = &suspects[..] else {
        panic!("{suspects:?}")
    };
    assert_eq!(
        only.path,
        ["static Changed", "EventHandler", "Shop.CartSession"]
    );
    assert_eq!((only.count, only.retained_bytes), (300, 300 * 1024));
    assert_eq!(
        only.growth(),
        Some(Total {
            count: 200,
            bytes: 200 * 1024
        })
    );
    assert_eq!(
        (only.pattern, only.id.as_str()),
        (Some(Pattern::Event), "5879a997")
    );
    assert_eq!(alone(&shop(5000))[0].id, only.id);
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
    let fail = |work| {
        find(&heap, &[], Thresholds::default(), work)
            .unwrap_err()
            .kind()
    };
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
            (&*only.type_name, only.count, only.pattern),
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
        [5000, 5_000_000]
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
fn an_outline_leaves_out_the_framework_above_the_programs_own_holder() {
    let mut heap = TestHeap::default();
    let mut last = heap.add("System.Host", 24);
    heap.hold("Host", last);
    for name in [
        "System.Server",
        "System.Scope",
        "Shop.Journal",
        "System.Buffer",
    ] {
        last = heap.add_under(last, name, 24);
    }
    (0..3000).for_each(|_| _ = heap.add_under(last, "Shop.Line", 1000));
    assert_eq!(
        alone(&heap.build())[0].outline,
        [
            "static Host",
            "(3 more)",
            "Shop.Journal",
            "Buffer",
            "Shop.Line"
        ]
    );
}
