//! Schedules that a real process keeps only roughly.

use super::*;
use crate::error::WarningKind;

const MS: i64 = 1_000_000;
const WORK: usize = 10;
const OTHER_WORK: usize = 11;
const UNKNOWN_WAIT: usize = 12;
const KNOWN_WAIT: usize = 13;

struct ByIndex;

impl Leaves for ByIndex {
    fn address(&self, stack: StackId) -> u64 {
        stack.index() as u64
    }

    fn is_blocking(&self, stack: StackId) -> bool {
        stack.index() == KNOWN_WAIT
    }

    fn is_poll(&self, _: StackId) -> bool {
        false
    }
}

/// Runs one thread for ten seconds. `at` gives its stack and its CPU in each millisecond.
fn weigh(at: impl Fn(i64) -> (usize, f64)) -> Weighted {
    let first = Reading {
        started: vec![(1, "worker".into())],
        ..Reading::default()
    };
    let (mut times, mut used) = (CpuTimes::new(first, 1000 * MS), 0.0);
    for ms in 1..=10_000 {
        let (stack, share) = at(ms);
        times.sample(ms * MS, 1, StackId::from_index(stack), &ByIndex);
        used += share * MS as f64;
        if ms % 10 == 0 {
            let reading = Reading {
                time: ms * MS,
                used_ns: vec![(1, std::mem::take(&mut used) as u64)],
                ..Reading::default()
            };
            times.reading(reading, &ByIndex);
        }
    }
    times.finish(&ByIndex)
}

fn profile(at: impl Fn(i64) -> (usize, f64)) -> impl Fn(usize) -> f64 {
    let weighted = weigh(at).milliseconds;
    move |stack| {
        weighted
            .iter()
            .filter(|it| it.0.index() == stack)
            .map(|it| it.1)
            .sum()
    }
}

/// A schedule that uses a whole core on one stack, and then none on another.
fn turns(
    working: usize,
    work_ms: i64,
    waiting: usize,
    wait_ms: i64,
) -> impl Fn(i64) -> (usize, f64) {
    move |ms| {
        if ms % (work_ms + wait_ms) < work_ms {
            (working, 1.0)
        } else {
            (waiting, 0.0)
        }
    }
}

#[test]
fn a_wait_with_no_known_name_is_learnt_from_the_readings() {
    // No turn is as long as two readings, and most intervals hold both.
    let cpu = profile(turns(WORK, 8, UNKNOWN_WAIT, 9));
    assert!(
        cpu(UNKNOWN_WAIT) < 0.03 * cpu(WORK),
        "{}",
        cpu(UNKNOWN_WAIT)
    );
    assert!((cpu(WORK) + cpu(UNKNOWN_WAIT) - 4707.0).abs() < 2.0);
}

#[test]
fn bursts_too_short_for_most_samples_go_to_the_work_that_was_caught() {
    let cpu = profile(|ms| (if ms % 50 == 0 { WORK } else { KNOWN_WAIT }, 0.02));
    assert!((cpu(WORK) - 200.0).abs() < 4.0 && cpu(KNOWN_WAIT) < 4.0);
}

#[test]
fn a_steady_load_of_short_requests_is_not_given_to_the_wait_between_them() {
    for percent in [15, 30, 60] {
        // Each reading finds the same use, and chance decides which samples catch the work.
        let is_caught = |ms: i64| (ms as u64).pow(3) % 10_007 % 100 < percent;
        let stack = |ms| if is_caught(ms) { WORK } else { KNOWN_WAIT };
        let cpu = profile(|ms| (stack(ms), percent as f64 / 100.0));
        assert!(
            cpu(KNOWN_WAIT) < 0.03 * cpu(WORK),
            "{percent}%: {}",
            cpu(KNOWN_WAIT)
        );
    }
}

#[test]
fn a_known_wait_that_spins_is_charged() {
    assert!((profile(|_| (KNOWN_WAIT, 1.0))(KNOWN_WAIT) - 10_000.0).abs() < 1.0);
}

#[test]
fn a_busy_known_wait_does_not_pass_its_time_to_an_unknown_one() {
    let cpu = profile(turns(KNOWN_WAIT, 3, UNKNOWN_WAIT, 20));
    assert!((cpu(KNOWN_WAIT) - 1304.0).abs() < 5.0 && cpu(UNKNOWN_WAIT) < 5.0);
}

#[test]
fn time_that_is_charged_to_waits_gets_a_warning() {
    let warning = |working, waiting| {
        let bursts = weigh(turns(working, 3, waiting, 20));
        bursts.warning.map(|it| it.kind)
    };
    assert_eq!(warning(WORK, UNKNOWN_WAIT), None);
    assert_eq!(warning(WORK, KNOWN_WAIT), None);
    // No sample catches the work, or all catch it in a lock.
    for working in [UNKNOWN_WAIT, KNOWN_WAIT] {
        assert_eq!(
            warning(working, UNKNOWN_WAIT),
            Some(WarningKind::TimeInWaits)
        );
    }
}

#[test]
fn a_thread_that_gets_little_of_a_core_keeps_its_proportions() {
    let cpu = profile(|ms| (if ms % 4 == 0 { OTHER_WORK } else { WORK }, 0.2));
    assert!((cpu(WORK) - 1500.0).abs() < 1.0 && (cpu(OTHER_WORK) - 500.0).abs() < 1.0);
}

#[test]
fn threads_with_no_stack_or_no_reading_are_still_accounted_for() {
    let names = [(1, ".NET BGC"), (2, PROFILER_THREAD)].map(|(id, name)| (id, name.into()));
    let first = Reading {
        started: names.into(),
        ..Reading::default()
    };
    let mut times = CpuTimes::new(first, 1000 * MS);
    times.sample(5 * MS, 3, StackId::from_index(WORK), &ByIndex);
    let survey = Reading {
        time: 10 * MS,
        is_survey: true,
        unowned_ns: 3_000_000,
        used_ns: vec![(1, 4_000_000), (2, 1_000_000)],
        ..Reading::default()
    };
    times.reading(survey, &ByIndex);
    let weighted = times.finish(&ByIndex);
    let charged: Vec<_> = weighted
        .milliseconds
        .into_iter()
        .filter(|it| it.1 > 0.0)
        .collect();
    assert_eq!(
        charged,
        [
            (StackId::of_thread(".NET BGC"), 4.0),
            (StackId::from_index(WORK), 3.0)
        ]
    );
    assert_eq!(weighted.profiler_ms, 1.0);
}
