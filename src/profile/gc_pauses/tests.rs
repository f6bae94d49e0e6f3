use super::*;
use crate::events::collection::CollectionKind::{self, *};
use crate::limits::LISTED_COLLECTIONS;
use Step::*;

fn start(number: u32, generation: u32, kind: CollectionKind) -> Step {
    Start {
        number,
        generation,
        reason: "induced",
        kind,
    }
}

/// Each thread's events come together, as in a stream.
fn read(threads: &[&[(i64, Step)]]) -> GcPauses {
    let mut reader = PauseReader::new(&Budget::unlimited());
    for (thread, steps) in threads.iter().enumerate() {
        for &(time, step) in *steps {
            reader.add(step, thread as u64, time);
        }
    }
    reader.finish()
}

fn blocking(number: u32, at: i64, length: i64) -> [(i64, Step); 6] {
    [
        (at, Suspending(Purpose::Collection)),
        (at + 1, Suspended),
        (at + 2, start(number, 0, Blocking)),
        (at + 3, End { number }),
        (at + 4, Restarting),
        (at + length, Restarted),
    ]
}

#[test]
fn a_background_collection_gets_both_its_pauses_and_a_profiler_none() {
    let collector = [
        (148, Restarting),
        (150, Restarted),
        (400, Suspending(Purpose::Background)),
        (401, Suspended),
        (418, Restarting),
        (420, Restarted),
        (500, End { number: 1 }),
    ];
    let profiler = [
        (99, Suspending(Purpose::Other)),
        (101, Suspended),
        (102, Restarting),
        (112, Restarted),
    ];
    let allocator = [
        (100, Suspending(Purpose::Collection)),
        (110, Suspended),
        (111, start(1, 2, Background)),
        (120, start(2, 1, Blocking)),
        (135, End { number: 2 }),
    ];
    let cut_short = &blocking(4, 600, 9)[..4];
    let found = read(&[
        &collector,
        &profiler,
        &blocking(3, 200, 7),
        &allocator,
        cut_short,
    ]);
    let rows = found
        .collections
        .iter()
        .map(|it| (it.number, it.paused, it.pauses, it.end));
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [
            (1, 55, 2, Some(500)),
            (2, 15, 1, Some(135)),
            (3, 7, 1, Some(203))
        ]
    );
    assert_eq!(
        (found.total, found.longest, found.percentile(50)),
        (77, 50, 20)
    );
}

#[test]
fn a_background_collection_that_ends_before_the_restart_was_a_blocking_one() {
    let mut steps = blocking(1, 0, 9);
    steps[2].1 = start(1, 2, Background);
    assert_eq!(read(&[&steps]).collections[0].kind, Blocking);
}

#[test]
fn pauses_that_overlap_count_no_time_twice() {
    let found = read(&[&blocking(2, 10, 30), &blocking(1, 0, 20)]);
    assert_eq!((found.pause_count(), found.total), (2, 40));
}

#[test]
fn a_long_trace_lists_the_latest_collections_and_counts_them_all() {
    let count = LISTED_COLLECTIONS as u32 + 1000;
    let pause = |at: u32| blocking(at, i64::from(at) * 1000, 101 + i64::from(at % 100));
    let found = read(&[&(0..count).flat_map(pause).collect::<Vec<_>>()]);
    assert_eq!(found.counts, [count.into(), 0, 0]);
    assert_eq!(found.collections[0].number, 1000);
    assert_eq!([50, 90, 99].map(|it| found.percentile(it)), [150, 190, 199]);
}
