//! Each thing that the evidence can show, in words that claim no more than was measured.

use super::{
    Evidence, Finding, Growth, Kind, LargeObjects,
    readings::{CLEAR_NATIVE_GROWTH, SLIGHT_NATIVE_GROWTH},
};
use crate::{
    analysis::{
        Cause, Pattern,
        suspects::{Standing, Suspect},
    },
    budget::MB,
    figures::{grouped, size},
    heap::type_name,
};

/// A runtime and a large app's code need less native memory than this.
const MUCH_NATIVE_MEMORY: u64 = 200 * MB;
/// More threads or assemblies than a warm program gains when it gains some in every interval.
const CLEAR_COUNT_GROWTH: u64 = 10;

pub(super) fn plain(
    kind: Kind,
    growth: Growth,
    bytes: Option<u64>,
    message: String,
    advice: &str,
) -> Finding {
    Finding {
        kind,
        growth,
        message,
        bytes,
        count: None,
        path: Vec::new(),
        outline: Vec::new(),
        advice: Some(advice.to_owned()),
        sites: Vec::new(),
    }
}

/// Of what is large and is no suspect of growth.
fn growth_of_the_rest(evidence: &Evidence) -> Growth {
    match evidence.heap_is_level() {
        true => Growth::Steady,
        false => Growth::NotMeasured,
    }
}

fn advice(cause: Cause, growth: Growth) -> Option<String> {
    match growth {
        Growth::Confirmed => Some(format!("Likely: {}", cause.advice())),
        Growth::Steady => None,
        _ => Some(format!("If it keeps growing: {}", cause.advice())),
    }
}

pub(super) fn of_suspect(suspect: &Suspect, evidence: &Evidence) -> Finding {
    let gained = size(suspect.growth().unwrap_or_default().bytes);
    let growth = match suspect.series.len() {
        0 => growth_of_the_rest(evidence),
        _ if suspect.is_confirmed() => Growth::Confirmed,
        _ => Growth::Unconfirmed,
    };
    let change = match suspect.series.len().saturating_sub(1) {
        0 if suspect.standing == Standing::Finalizable => String::new(),
        0 if growth == Growth::Steady => ", and did not grow".to_owned(),
        0 => format!(" of the heap's {}", size(evidence.heap_bytes())),
        1 if evidence.captures.len() > 2 => format!(", and grew by {gained} in the last interval"),
        1 => format!(", and grew by {gained} in the one interval"),
        intervals => format!(", and grew by {gained} in {intervals} intervals"),
    };
    let (name, held) = (
        type_name::display(&suspect.type_name),
        size(suspect.retained_bytes),
    );
    let others = suspect
        .other_holders
        .iter()
        .map(|path| format!("They are also held by {}.", path.join(" -> ")));
    let sentences = [format!("Objects of type {name} retain {held}{change}.")];
    let sentences: Vec<_> = sentences
        .into_iter()
        .chain(suspect.detail())
        .chain(others)
        .collect();
    Finding {
        kind: match (suspect.standing, suspect.cause) {
            (Standing::Leak | Standing::Slowing, Some(cause)) => Kind::Pattern(cause.pattern()),
            (Standing::Leak | Standing::Slowing, None) => Kind::Holder,
            (note, _) => Kind::Note(note),
        },
        growth,
        message: sentences.join(" "),
        bytes: Some(suspect.retained_bytes),
        count: Some(suspect.count),
        path: suspect.path.clone(),
        outline: suspect.outline.clone(),
        advice: suspect.cause.and_then(|cause| advice(cause, growth)),
        sites: suspect.sites.clone().unwrap_or_default(),
    }
}

/// `finding`, with the root chain and the growth of the suspect that it explains.
fn explaining(finding: Finding, suspect: Option<&Suspect>, evidence: &Evidence) -> Finding {
    let Some(held) = suspect.map(|suspect| of_suspect(suspect, evidence)) else {
        return finding;
    };
    Finding {
        message: format!("{} {}", finding.message, held.message),
        growth: held.growth,
        count: held.count,
        path: held.path,
        outline: held.outline,
        sites: held.sites,
        ..finding
    }
}

/// Threads and assemblies whose count rose in every interval between the readings.
pub(super) fn rising_counts(evidence: &Evidence) -> Vec<Finding> {
    let (triage, last) = (&evidence.triage, evidence.last_reading.as_ref());
    let gain = |course: &[u64]| {
        course
            .last()
            .zip(course.first())
            .map_or(0, |(last, first)| last.saturating_sub(*first))
    };
    let (threads, pooled) = (
        triage.threads(last),
        gain(&triage.course("threadpool-thread-count", last)),
    );
    // The pool adds threads as its load rises, so only many of those are a fault.
    let (of_threads, discount) = match pooled * 2 > gain(&threads) {
        true => (Cause::PoolThreads, 4 * CLEAR_COUNT_GROWTH),
        false => (Cause::Threads, pooled),
    };
    let courses = [
        (of_threads, "threads", threads, discount),
        (
            Cause::Assemblies,
            "loaded assemblies",
            triage.course("assembly-count", last),
            0,
        ),
    ];
    let rising = courses
        .into_iter()
        .filter_map(|(cause, noun, course, discount)| {
            let gain = gain(&course).saturating_sub(discount);
            if course.len() < 3
                || matches!(cause, Cause::Assemblies) && evidence.live_assemblies_are_level()
                || !course.is_sorted_by(|one, next| one < next)
                || gain < course.len() as u64
            {
                return None;
            }
            // A capture may know more, as that the assemblies are a serializer's.
            let suspect = evidence
                .growing
                .iter()
                .find(|it| it.has_pattern(cause.pattern()));
            let growth = if gain >= CLEAR_COUNT_GROWTH {
                Growth::Confirmed
            } else {
                Growth::Unconfirmed
            };
            let counts: Vec<String> = course.iter().map(|&count| grouped(count)).collect();
            let message = format!(
                "The number of {noun} rose at every reading: {}.",
                counts.join(", ")
            );
            let finding = explaining(
                plain(Kind::Pattern(cause.pattern()), growth, None, message, ""),
                suspect,
                evidence,
            );
            let growth = if growth == Growth::Confirmed {
                growth
            } else {
                finding.growth
            };
            let has_serializers = evidence
                .captures
                .last()
                .is_some_and(|it| it.has_serializers);
            let cause = if cause == Cause::Assemblies && has_serializers {
                Cause::Serializers
            } else {
                cause
            };
            Some(Finding {
                growth,
                advice: advice(cause, growth),
                ..finding
            })
        });
    rising.collect()
}

pub(super) fn blocked_finalizer(evidence: &Evidence) -> Option<Finding> {
    let finalizer = evidence
        .dump
        .finalizer
        .as_ref()
        .filter(|it| it.is_blocked())?;
    let message = format!(
        "The finalizer thread waits inside {}, with {} objects queued behind it.",
        finalizer.running()?,
        grouped(finalizer.ready)
    );
    let advice = "Never block in a finalizer, and dispose these objects so that they need none.";
    let queued = evidence
        .suspects()
        .find(|it| it.has_pattern(Pattern::Finalizer));
    let bytes = queued.map(|suspect| suspect.retained_bytes);
    let finding = plain(
        Kind::Pattern(Pattern::Finalizer),
        Growth::NotMeasured,
        bytes,
        message,
        advice,
    );
    Some(explaining(finding, queued, evidence))
}

pub(super) fn duplicate_strings(evidence: &Evidence) -> Option<Finding> {
    let (duplicates, heap) = (evidence.dump.duplicates.as_ref()?, evidence.heap_bytes());
    let wasted = duplicates.wasted_bytes;
    if wasted < (2 * MB).max(heap / 5) {
        return None;
    }
    let mut message = format!("Copies of equal strings waste {}.", size(wasted));
    if let Some(worst) = &duplicates.worst {
        let count = grouped(worst.count);
        message += &format!(
            " There are {count} of \"{}\", mostly in {}.",
            worst.value, worst.holder
        );
    }
    let holder = duplicates.worst.as_ref().map_or("", |worst| &worst.holder);
    let owner = evidence.suspects().find(|suspect| {
        let is_its_field = |(owner, _)| owner == type_name::display(&suspect.type_name);
        holder.rsplit_once('.').is_some_and(is_its_field)
            || suspect.type_name == "System.String"
                && holder.ends_with("[]")
                && suspect.retained_bytes >= wasted / 2
    });
    let mut advice =
        "Keep one copy of each value: intern or pool the strings where they are read.".to_owned();
    if owner.is_some_and(|owner| !owner.series.is_empty()) {
        advice += " That only slows the growth: what holds them needs a limit too.";
    }
    let growth = growth_of_the_rest(evidence);
    let finding = plain(
        Kind::DuplicateStrings,
        growth,
        Some(wasted),
        message,
        &advice,
    );
    Some(explaining(finding, owner, evidence))
}

pub(super) fn fragmentation(evidence: &Evidence) -> Option<Finding> {
    let large = evidence.large_objects()?;
    let least = LargeObjects::LEAST_FREE_BYTES.max(large.heap_bytes.max(evidence.heap_bytes()) / 2);
    let message = format!(
        "The large object heap spans {}, of which {} is gaps between objects.",
        size(large.heap_bytes),
        size(large.free_bytes)
    );
    let advice = "Rent large buffers from ArrayPool, or compact that heap with \
                  GCSettings.LargeObjectHeapCompactionMode or GCConserveMemory.";
    let (growth, bytes) = (Growth::NotMeasured, Some(large.free_bytes));
    (large.free_bytes >= least)
        .then(|| plain(Kind::LohFragmentation, growth, bytes, message, advice))
}

pub(super) fn frequent_gen2(evidence: &Evidence) -> Option<Finding> {
    let (seconds, (collections, seconds_with_one)) = (
        evidence.triage.seconds(),
        evidence.triage.full_collections(),
    );
    let message = format!("Full collections are frequent: {collections} in {seconds} seconds.");
    let advice = "`trace report -p PID gc-pauses` gives their reasons, and `allocations` the code \
                  behind them. Short-lived arrays of 85,000 bytes or more are the usual one.";
    (seconds_with_one >= 3.max(seconds / 3)).then(|| {
        plain(
            Kind::FrequentGen2,
            Growth::NotMeasured,
            None,
            message,
            advice,
        )
    })
}

pub(super) fn native_memory(evidence: &Evidence) -> Option<Finding> {
    let ((native, gc), triage) = (evidence.split()?, &evidence.triage);
    let sizes = format!("{}, against {} for the GC heap", size(native), size(gc));
    let grew = |bytes| {
        format!(
            "Native memory grew at every reading, by {}. It is {sizes}.",
            size(bytes)
        )
    };
    let (growth, message) = match triage.native_growth(CLEAR_NATIVE_GROWTH) {
        Some(bytes) if triage.memory().len() > 2 => (Growth::Confirmed, grew(bytes)),
        _ if native >= MUCH_NATIVE_MEMORY.max(gc.saturating_mul(4)) => (
            Growth::NotMeasured,
            format!("Native memory is about {sizes}."),
        ),
        _ => (
            Growth::Unconfirmed,
            grew(triage.native_growth(SLIGHT_NATIVE_GROWTH)?),
        ),
    };
    let undisposed = evidence
        .captures
        .iter()
        .filter_map(|it| it.undisposed.as_ref())
        .max_by_key(|it| it.count);
    let advice = match (undisposed, rising_counts(evidence).is_empty()) {
        (Some(most), _) => format!(
            "{} objects of type {} waited for their finalizer, and keep what they own natively until a \
             GC finds them. Dispose them, or what holds them.",
            grouped(most.count),
            type_name::display(&most.type_name)
        ),
        (None, false) => {
            "Threads and assemblies take native memory, and their number rises.".to_owned()
        }
        (None, true) => {
            "Look at native libraries, Marshal.AllocHGlobal and NativeMemory. A native profiler \
                         such as heaptrack names the caller."
                .to_owned()
        }
    };
    Some(plain(
        Kind::NativeMemory,
        growth,
        Some(native),
        message,
        &advice,
    ))
}
