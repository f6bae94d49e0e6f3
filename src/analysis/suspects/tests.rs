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
