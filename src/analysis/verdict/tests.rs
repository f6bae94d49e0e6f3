//! Evidence that a real process does not give on demand.

use serde_json::json;

use super::{
    readings::{Memory, Reading},
    series::Capture,
    *,
};
use crate::{
    analysis::{
        Cause, Pattern, Total,
        suspects::{Standing, Suspect},
    },
    budget::MB,
};

fn heap(megabytes: &[u64]) -> Evidence {
    let capture = |size: &u64| Capture {
        total: Total {
            count: 1,
            bytes: size * MB,
        },
        unix_ms: Some(0),
        ..Capture::default()
    };
    Evidence {
        captures: megabytes.iter().map(capture).collect(),
        ..Evidence::default()
    }
}

fn suspect(kilobytes: &[u64], standing: Standing) -> Suspect {
    let series = kilobytes.iter().map(|size| Total {
        count: 1,
        bytes: size << 10,
    });
    Suspect {
        id: String::new(),
        standing,
        type_name: "Order".to_owned(),
        count: 1,
        retained_bytes: 3 * MB,
        path: Vec::new(),
        outline: Vec::new(),
        other_holders: Vec::new(),
        cause: None,
        details: Vec::new(),
        series: series.collect(),
        gap_bytes: 0,
        sites: None,
    }
}

fn growing_as(kilobytes: &[u64], standing: Standing) -> Evidence {
    let mut evidence = heap(&Vec::from_iter(
        kilobytes.iter().map(|size| 10 + (size >> 10)),
    ));
    match standing {
        Standing::Leak => evidence.growing.push(suspect(kilobytes, standing)),
        _ => evidence.notes.push(suspect(kilobytes, standing)),
    }
    evidence
}

fn growing(kilobytes: &[u64]) -> Evidence {
    growing_as(kilobytes, Standing::Leak)
}

fn with_native(mut evidence: Evidence, megabytes: &[u64]) -> Evidence {
    let reading = |size: &u64| Reading {
        memory: Some(Memory {
            other_native_bytes: size * MB,
            resident_bytes: (50 + size) * MB,
            ..Memory::default()
        }),
        counters: Vec::new(),
    };
    evidence.set_readings(megabytes.iter().map(reading).collect());
    evidence
}

/// `values` are at the start, the middle and the end of the triage.
fn with_counter(mut evidence: Evidence, id: &str, values: [u64; 3]) -> Evidence {
    for (reading, value) in [1, 1, 2].into_iter().zip(values) {
        let counter = serde_json::from_value(json!({ "id": id, "value": value }));
        evidence.triage.0[reading].counters.push(counter.unwrap());
    }
    evidence
}

fn with_threads(mut evidence: Evidence, counts: [u64; 3]) -> Evidence {
    for (reading, count) in evidence.triage.0.iter_mut().zip(counts) {
        reading.memory.as_mut().unwrap().threads = Some(count);
    }
    evidence
}

fn verdict(evidence: &Evidence) -> Verdict {
    evidence.conclusion().verdict
}

#[test]
fn small_or_slowing_growth_is_no_cause_until_more_captures_bear_it_out() {
    for doubtful in [
        growing(&[10, 30, 50]),
        growing_as(&[100, 900, 1000], Standing::Slowing),
    ] {
        assert_eq!(verdict(&doubtful), Verdict::CouldNotTell);
        assert!(doubtful.conclusion().needs.capture);
    }
    assert_eq!(verdict(&growing(&[10, 30, 50, 70, 90])), Verdict::Cause);
    assert!(!growing(&[1000, 2000, 3000]).conclusion().needs.capture);
}

#[test]
fn a_cache_that_fills_is_no_leak_and_a_pool_that_doubles_the_heap_is_the_cause() {
    let sizes = [1000, 9000, 17_000];
    assert_eq!(
        verdict(&growing_as(&sizes, Standing::Filling)),
        Verdict::NoLeak
    );
    let pooled = growing_as(&sizes, Standing::Pool).conclusion();
    assert_eq!(
        json!([pooled.verdict, pooled.cause]),
        json!(["cause", "pool"])
    );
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
    shuffled.captures[0].unix_ms = None;
    assert_eq!(verdict(&shuffled), Verdict::CouldNotTell);
}

#[test]
fn a_trickle_of_objects_is_not_blamed_for_a_flood_of_something_else() {
    let trickle = || growing(&[1000, 1300, 1600]);
    assert_eq!(
        verdict(&with_native(trickle(), &[20, 60, 100])),
        Verdict::OutsideGcHeap
    );
    let mut flooded = trickle();
    flooded.captures[2].total.bytes = 500 * MB;
    assert_eq!(verdict(&flooded), Verdict::CouldNotTell);

    let mut dumped = heap(&[5]);
    dumped.holders.push(suspect(&[], Standing::Leak));
    assert_eq!(verdict(&dumped), Verdict::Cause);
    dumped.dump.split = Some((150 * MB, 8 * MB));
    assert_eq!(verdict(&dumped), Verdict::CouldNotTell);
}

#[test]
fn native_memory_that_compiling_explains_is_no_leak() {
    let warming = with_native(heap(&[9, 9, 9]), &[20, 25, 30]);
    assert_eq!(verdict(&warming), Verdict::OutsideGcHeap);
    let compiling = with_counter(warming, "methods-jitted-count", [0, 1500, 3000]);
    assert_eq!(verdict(&compiling), Verdict::NoLeak);
}

#[test]
fn objects_that_fill_untouched_pages_are_not_native_growth() {
    let mut filling = with_native(heap(&[9, 9, 9]), &[20, 30, 40]);
    for (reading, free) in filling.triage.0.iter_mut().zip([30, 20, 10]) {
        let memory = reading.memory.as_mut().unwrap();
        (memory.gc_free_bytes, memory.gc_heap_bytes) = (free * MB, (40 - free) * MB);
    }
    assert_eq!(verdict(&filling), Verdict::NoLeak);
}

#[test]
fn two_readings_tell_a_large_native_rise_from_a_managed_one() {
    assert_eq!(
        verdict(&with_native(heap(&[]), &[20, 80])),
        Verdict::OutsideGcHeap
    );
    assert_eq!(
        verdict(&with_native(heap(&[]), &[20, 24])),
        Verdict::CouldNotTell
    );
    assert_eq!(
        verdict(&with_native(heap(&[]), &[300, 300])),
        Verdict::OutsideGcHeap
    );
    let mut managed = with_native(heap(&[]), &[300, 340]);
    managed.triage.0[1].memory.as_mut().unwrap().gc_heap_bytes = 60 * MB;
    assert_eq!(verdict(&managed), Verdict::CouldNotTell);
}

#[test]
fn threads_and_assemblies_that_rise_at_every_reading_are_never_no_leak() {
    let level = || with_native(heap(&[9, 9, 9]), &[20, 20, 20]);
    let cause = |evidence: Evidence| evidence.conclusion().cause;
    let threads = || with_threads(level(), [23, 43, 63]);
    assert_eq!(cause(threads()), Some(Kind::Pattern(Pattern::Threads)));
    let assemblies = |counts| with_counter(level(), "assembly-count", counts);
    assert_eq!(
        cause(assemblies([40, 50, 60])),
        Some(Kind::Pattern(Pattern::Assemblies))
    );
    assert_eq!(verdict(&assemblies([40, 42, 44])), Verdict::CouldNotTell);
    assert_eq!(verdict(&assemblies([40, 60, 60])), Verdict::NoLeak);
    let pool = with_counter(threads(), "threadpool-thread-count", [4, 24, 44]);
    assert_eq!(verdict(&pool), Verdict::NoLeak);

    let mut beside_a_flood = with_threads(
        with_native(growing(&[1000, 9000, 17_000]), &[20, 20, 20]),
        [23, 43, 63],
    );
    beside_a_flood.growing[0].cause = Some(Cause::Event);
    assert_eq!(cause(beside_a_flood), Some(Kind::Pattern(Pattern::Event)));
}

#[test]
fn a_process_that_dies_keeps_its_confirmed_leak_and_is_never_cleared() {
    let ended = |mut evidence: Evidence| {
        let stop = json!({ "kind": "processExited", "message": "It ended." });
        evidence.stopped_by = serde_json::from_value(stop).unwrap();
        verdict(&evidence)
    };
    assert_eq!(ended(growing(&[1000, 2000, 3000])), Verdict::Cause);
    assert_eq!(ended(heap(&[9, 9, 9])), Verdict::CouldNotTell);
}
