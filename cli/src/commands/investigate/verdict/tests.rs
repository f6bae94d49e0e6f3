//! Evidence that a real process does not give on demand.

use super::*;
use crate::{
    commands::investigate::evidence::{DumpSplit, Memory, Suspect, Total},
    failure::Failure,
};

fn heap(megabytes: &[u64]) -> Evidence {
    let snapshot = |size: &u64| Snapshot {
        bytes: size * MB,
        unix_ms: Some(0),
        ..Snapshot::default()
    };
    Evidence {
        snapshots: megabytes.iter().map(snapshot).collect(),
        ..Evidence::default()
    }
}

fn growing(kilobytes: &[u64]) -> Evidence {
    let series: Vec<Total> = kilobytes
        .iter()
        .map(|size| Total { bytes: size << 10 })
        .collect();
    let mut evidence = heap(
        &kilobytes
            .iter()
            .map(|size| 10 + (size >> 10))
            .collect::<Vec<_>>(),
    );
    evidence.growing.push(Suspect {
        bytes_delta: series[series.len() - 1].bytes - series[0].bytes,
        series,
        ..Suspect::default()
    });
    evidence
}

fn with_native(mut evidence: Evidence, megabytes: [u64; 3]) -> Evidence {
    let reading = |size| Memory {
        other_native_bytes: size * MB,
        resident_bytes: (50 + size) * MB,
        ..Memory::default()
    };
    evidence.memory = megabytes.map(reading).into();
    evidence
}

fn verdict(evidence: &Evidence) -> Verdict {
    draw(evidence).verdict
}

#[test]
fn small_or_slowing_growth_is_no_cause_until_more_snapshots_bear_it_out() {
    for doubtful in [[10, 30, 50], [1000, 9000, 10_000]].map(|sizes| growing(&sizes)) {
        assert_eq!(verdict(&doubtful), Verdict::CouldNotTell);
        assert!(doubtful.needs_another_snapshot());
    }
    assert_eq!(verdict(&growing(&[10, 30, 50, 70, 90])), Verdict::Cause);
    assert!(!growing(&[1000, 2000, 3000]).needs_another_snapshot());
}

#[test]
fn no_leak_takes_two_comparisons_of_a_level_heap() {
    assert_eq!(verdict(&heap(&[50, 50])), Verdict::CouldNotTell);
    assert_eq!(verdict(&heap(&[50, 50, 90])), Verdict::CouldNotTell);
    assert_eq!(verdict(&heap(&[50, 52, 50])), Verdict::NoLeak);
    assert_eq!(verdict(&heap(&[10, 50, 50, 50])), Verdict::NoLeak);
}

#[test]
fn files_without_times_may_be_a_leak_out_of_order() {
    let mut shuffled = heap(&[90, 10, 50]);
    assert_eq!(verdict(&shuffled), Verdict::NoLeak);
    shuffled.snapshots[0].unix_ms = None;
    assert_eq!(verdict(&shuffled), Verdict::CouldNotTell);
}

#[test]
fn a_trickle_of_objects_is_not_blamed_for_a_flood_of_something_else() {
    let trickle = || growing(&[1000, 1300, 1600]);
    assert_eq!(
        verdict(&with_native(trickle(), [20, 60, 100])),
        Verdict::OutsideGcHeap
    );
    let mut flooded = trickle();
    flooded.snapshots[2].bytes = 500 * MB;
    assert_eq!(verdict(&flooded), Verdict::CouldNotTell);

    let mut dumped = heap(&[5]);
    dumped.holders.push(Suspect {
        retained_bytes: 3 * MB,
        ..Suspect::default()
    });
    assert_eq!(verdict(&dumped), Verdict::Cause);
    dumped.dump = Some(DumpSplit {
        gc_bytes: 8 * MB,
        native_bytes: 150 * MB,
    });
    assert_eq!(verdict(&dumped), Verdict::CouldNotTell);
}

#[test]
fn native_memory_that_compiling_explains_is_no_leak() {
    let mut warming = with_native(heap(&[9, 9, 9]), [20, 25, 30]);
    assert_eq!(verdict(&warming), Verdict::OutsideGcHeap);
    warming.activity.compiled_methods = 3000;
    assert_eq!(verdict(&warming), Verdict::NoLeak);
}

#[test]
fn objects_that_fill_untouched_pages_are_not_native_growth() {
    let mut filling = with_native(heap(&[9, 9, 9]), [20, 30, 40]);
    for (reading, free) in filling.memory.iter_mut().zip([30, 20, 10]) {
        (reading.gc_free_bytes, reading.gc_heap_bytes) = (free * MB, (40 - free) * MB);
    }
    assert_eq!(verdict(&filling), Verdict::NoLeak);
}

#[test]
fn a_process_that_dies_keeps_its_confirmed_leak_and_is_never_cleared() {
    let ended = |mut evidence: Evidence| {
        evidence.stopped_by = Some(Failure::new(ErrorKind::ProcessExited, "It ended."));
        verdict(&evidence)
    };
    assert_eq!(ended(growing(&[1000, 2000, 3000])), Verdict::Cause);
    assert_eq!(ended(heap(&[9, 9, 9])), Verdict::CouldNotTell);
}
