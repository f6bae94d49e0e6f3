//! Weighs the evidence. Whatever is in doubt ends as "could not tell", with its leads.

use std::time::Duration;

use bytesize::ByteSize;
use memory_introspect::ErrorKind;

use super::{
    conclusion::{Conclusion, Finding, Growth, Verdict},
    evidence::{CONFIRMING_SNAPSHOTS, Evidence, MB, SLIGHT_NATIVE_GROWTH, Snapshot},
    findings,
};

const LISTED_SUSPECTS: usize = 3;
/// Reading the counters allocates some of this.
const IDLE_BYTES_A_SECOND: u64 = 32 << 10;
const WATCH_GROWTH: &str = "To see whether it grows, investigate the running process, or three \
                            snapshots with load between them.";
const WATCH_LONGER: &str =
    "Watch for longer under load, with a longer --interval or with more snapshots.";

/// A verdict, with the finding that it rests on.
struct Ruling {
    verdict: Verdict,
    cause: Option<Finding>,
    message: String,
    next: Option<String>,
}

impl Ruling {
    fn on(verdict: Verdict, cause: Finding, message: &str, next: Option<&str>) -> Self {
        Self {
            verdict,
            cause: Some(cause),
            message: message.to_owned(),
            next: next.map(str::to_owned),
        }
    }

    fn undecided(message: &str, next: &str) -> Self {
        Self {
            verdict: Verdict::CouldNotTell,
            cause: None,
            message: message.to_owned(),
            next: Some(next.to_owned()),
        }
    }
}

pub fn draw(evidence: &Evidence) -> Conclusion {
    let mut ruling = rule(evidence);
    if evidence.snapshots.len() > 1 && !evidence.is_dated() {
        ruling.message += " The files do not say when they were taken, so they were read as one \
                           process's, oldest first.";
    }
    let suspects = evidence.suspects().take(LISTED_SUSPECTS);
    let others = [
        findings::blocked_finalizer(evidence),
        findings::duplicate_strings(evidence),
        findings::fragmentation(evidence),
        findings::native_memory(evidence),
        findings::frequent_gen2(evidence),
    ];
    let all = (ruling.cause.clone().into_iter())
        .chain(others.into_iter().flatten())
        .chain(suspects.map(|suspect| findings::of_suspect(suspect, evidence)));
    let mut listed = Vec::<Finding>::new();
    for finding in all {
        // A closer look at a suspect includes the suspect's own words.
        let repeats = |earlier: &Finding| earlier.message.ends_with(&finding.message);
        if !listed.iter().any(repeats) {
            listed.push(finding);
        }
    }
    Conclusion {
        verdict: ruling.verdict,
        cause: ruling.cause.map(|finding| finding.kind),
        message: ruling.message,
        findings: listed,
        next: ruling.next.into_iter().collect(),
    }
}

fn rule(evidence: &Evidence) -> Ruling {
    if let Some((reason, remedy)) = &evidence.objection {
        return Ruling::undecided(reason, remedy);
    }
    let by_growth = by_growth(evidence);
    let Some(failure) = &evidence.stopped_by else {
        return (by_growth.or_else(|| by_size(evidence))).unwrap_or_else(|| no_cause(evidence));
    };
    // Growth that was confirmed stays so when the process then dies, as a leaking one may.
    let is_confirmed = |ruling: &Ruling| {
        failure.kind != ErrorKind::Cancelled
            && (ruling.cause.as_ref()).is_some_and(|it| it.growth == Growth::Confirmed)
    };
    by_growth.filter(is_confirmed).unwrap_or_else(|| {
        let message = format!("The investigation stopped early. {}", failure.message);
        let next = "Run it again. Any snapshots that it saved can be investigated as files.";
        Ruling::undecided(&message, next)
    })
}

fn by_growth(evidence: &Evidence) -> Option<Ruling> {
    let native = findings::native_memory(evidence).filter(|it| it.growth == Growth::Confirmed);
    if let Some(native) = native.filter(|_| native_growth_leads(evidence)) {
        let message = match evidence.growing.is_empty() {
            true => "What grows is native memory, which no heap snapshot shows.",
            false => "Most of the growth is native memory. The objects that grow too may own it.",
        };
        return Some(Ruling::on(Verdict::OutsideGcHeap, native, message, None));
    }
    // A trickle that is confirmed does not explain a flood that is not.
    let suspect = evidence.growing.first()?;
    let held = findings::of_suspect(suspect, evidence);
    let cause = best_explanation(held, evidence);
    if suspect.is_confirmed() {
        let gained: u64 = evidence.growing.iter().map(|it| it.bytes_delta).sum();
        let whole = evidence
            .heap_bytes()
            .saturating_sub(evidence.snapshots.first()?.bytes);
        let mut message = heap_course(&evidence.snapshots);
        if matches!(&*cause.kind, "collection" | "holder" | "duplicateStrings") {
            message += " A cache that is still filling would look the same.";
        }
        return (whole <= 10 * gained + MB)
            .then(|| Ruling::on(Verdict::Cause, cause, &message, None));
    }
    let is_striking = suspect.bytes_delta >= MB.max(evidence.heap_bytes() / 10);
    (evidence.snapshots.len() == 2 && is_striking).then(|| {
        let message = "This is what grew between the two snapshots. One comparison does not show \
                       that it keeps growing.";
        let next = "Confirm it with a third snapshot, after more load.";
        Ruling::on(Verdict::Cause, cause, message, Some(next))
    })
}

fn native_growth_leads(evidence: &Evidence) -> bool {
    let (Some(native), [first, .., last]) = (evidence.native_growth(0), &evidence.memory[..])
    else {
        return false;
    };
    // The GC's figure counts garbage, so snapshots know better.
    let managed = match &evidence.snapshots[..] {
        [first, .., last] => {
            // The triage lasts about one interval.
            last.bytes.saturating_sub(first.bytes) / (evidence.snapshots.len() as u64 - 1)
        }
        _ => last.gc_bytes().saturating_sub(first.gc_bytes()),
    };
    // Finalizers that never run free nothing native either.
    let is_finalizers = (evidence.growing.first())
        .is_some_and(|suspect| suspect.has_pattern("finalizer") && suspect.is_confirmed());
    native >= 2 * managed && !is_finalizers
}

/// A closer look at the same objects says more than their root chain. An event or a timer that
/// holds them is the fault, though, whatever they contain.
fn best_explanation(held: Finding, evidence: &Evidence) -> Finding {
    let closer = match held.kind.as_str() {
        "finalizer" => findings::blocked_finalizer(evidence),
        "collection" | "holder" => findings::duplicate_strings(evidence)
            .filter(|strings| strings.bytes >= held.bytes.map(|bytes| bytes / 2)),
        _ => None,
    };
    closer.filter(|it| it.path == held.path).unwrap_or(held)
}

/// Where nothing is known to grow: what takes the room.
fn by_size(evidence: &Evidence) -> Option<Ruling> {
    let is_single = evidence.snapshots.len() == 1;
    if !is_single && !evidence.heap_is_level() {
        return None;
    }
    if let Some(native) =
        findings::native_memory(evidence).filter(|it| it.growth == Growth::NotMeasured)
    {
        let message = "Most of the memory is native, which no heap snapshot shows. It was not seen \
                       to grow, so it may be meant.";
        let next = if is_single {
            WATCH_GROWTH
        } else {
            WATCH_LONGER
        };
        return Some(Ruling::on(
            Verdict::OutsideGcHeap,
            native,
            message,
            Some(next),
        ));
    }
    if let Some(blocked) = findings::blocked_finalizer(evidence) {
        let message = "No object with a finalizer is freed while that thread waits.";
        let next = "A dump shows one moment. A second one tells a stuck finalizer from a slow one.";
        return Some(Ruling::on(Verdict::Cause, blocked, message, Some(next)));
    }
    // Beside much more native memory, the largest part of a small heap explains nothing.
    let least = evidence.split().map_or(0, |(native, _)| native / 10);
    let held = (evidence.holders.first().filter(|_| is_single))
        .map(|suspect| best_explanation(findings::of_suspect(suspect, evidence), evidence));
    let candidates = [
        findings::duplicate_strings(evidence),
        held,
        findings::fragmentation(evidence),
    ];
    let cause = (candidates.into_iter().flatten())
        .filter(|finding| finding.bytes >= Some(least))
        .max_by_key(|finding| finding.bytes)?;
    let (message, next) = match is_single {
        true => (
            "This is what holds the memory. One snapshot cannot show that it grows, so it may be \
             meant, as a cache is.",
            Some(WATCH_GROWTH),
        ),
        false => (
            "Live objects did not grow, so this is waste and not a leak.",
            None,
        ),
    };
    Some(Ruling::on(Verdict::Cause, cause, message, next))
}

fn no_cause(evidence: &Evidence) -> Ruling {
    let course = heap_course(&evidence.snapshots);
    let doubt = |reason: &str, next| Ruling::undecided(format!("{course} {reason}").trim(), next);
    match evidence.snapshots.len() {
        0 => {
            let next = "Compare snapshots of its heap.";
            return doubt(
                "The triage alone cannot tell live objects from garbage.",
                next,
            );
        }
        1 => {
            let reason = "Nothing in it explains the process's memory, and one snapshot cannot \
                          show growth.";
            return doubt(reason, WATCH_GROWTH);
        }
        count if count < CONFIRMING_SNAPSHOTS => {
            let next = "Add a third snapshot, after more load.";
            return doubt(
                "One comparison neither confirms a leak nor rules one out.",
                next,
            );
        }
        _ => {}
    }
    if !evidence.heap_is_level() {
        return doubt(
            "Something grew, but not steadily enough to call it a leak.",
            WATCH_LONGER,
        );
    }
    if native_memory_crept(evidence) {
        return doubt("The heap is level, but native memory rose.", WATCH_LONGER);
    }
    let is_queued = evidence
        .holders
        .iter()
        .any(|it| it.has_pattern("finalizer"));
    if is_queued
        && evidence
            .finalizer
            .as_ref()
            .is_none_or(|it| it.running.is_some())
    {
        let next = "Look at the finalizer thread in a dump.";
        return doubt(
            "The heap is level, but much of it waits for finalizers.",
            next,
        );
    }
    let mut message = format!("{course} Nothing kept growing in that time.");
    if evidence.memory.is_empty() {
        message += " The growth of native memory was not measured.";
    }
    let activity = &evidence.activity;
    if activity.allocated_bytes < activity.seconds * IDLE_BYTES_A_SECOND {
        message += " The process was nearly idle, and most leaks show only under load.";
    }
    Ruling {
        verdict: Verdict::NoLeak,
        cause: None,
        message,
        next: Some(
            "A slow or occasional leak needs a longer watch, under the load that shows it."
                .to_owned(),
        ),
    }
}

fn native_memory_crept(evidence: &Evidence) -> bool {
    let (Some(before), Some(after)) = (evidence.memory.last(), evidence.last_memory) else {
        return false;
    };
    // Snapshots leave some of their event buffers with the process's allocator.
    let allowance = match evidence.native_growth(SLIGHT_NATIVE_GROWTH) {
        Some(_) => 4 * MB,
        None => 16 * MB + evidence.heap_bytes() / 4,
    };
    evidence.native_gain(before, &after) > allowance
}

fn heap_course(snapshots: &[Snapshot]) -> String {
    match snapshots {
        [] => String::new(),
        [only] => format!("The heap holds {}.", ByteSize(only.bytes)),
        [first, .., last] => {
            let span = first.unix_ms.zip(last.unix_ms).map(|(start, end)| {
                let time = Duration::from_secs(start.abs_diff(end).div_ceil(1000));
                format!(" over {}", humantime::format_duration(time))
            });
            format!(
                "The heap went from {} to {} in {} snapshots{}.",
                ByteSize(first.bytes),
                ByteSize(last.bytes),
                snapshots.len(),
                span.unwrap_or_default()
            )
        }
    }
}

#[cfg(test)]
mod tests;
