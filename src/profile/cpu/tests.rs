//! Schedules that a real process keeps only roughly.

use super::*;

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
fn profile(at: impl Fn(i64) -> (usize, f64)) -> impl Fn(usize) -> f64 {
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
    let weighted = times.finish(&ByIndex).milliseconds;
    move |stack| {
        weighted
            .iter()
            .filter(|it| it.0.index() == stack)
            .map(|it| it.1)
            .sum()
    }
}

#[test]
fn a_wait_with_no_known_name_is_learnt_from_the_readings() {
    // No turn is as long as two readings, and most intervals hold both.
    let cpu = profile(|ms| {
        if ms % 17 < 8 {
            (WORK, 1.0)
        } else {
            (UNKNOWN_WAIT, 0.0)
        }
    });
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
fn a_known_wait_that_spins_is_charged() {
    assert!((profile(|_| (KNOWN_WAIT, 1.0))(KNOWN_WAIT) - 10_000.0).abs() < 1.0);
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
