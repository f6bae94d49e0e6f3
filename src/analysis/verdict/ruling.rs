//! Weighs the evidence. Whatever is in doubt ends as "could not tell", with its leads.

use std::time::Duration;

use super::{
    Conclusion, Evidence, Finding, Growth, Kind, Verdict, evidence::CONFIRMING_CAPTURES, findings,
    readings::SLIGHT_NATIVE_GROWTH, series::Capture, stuck,
};
use crate::{
    analysis::{
        Pattern,
        suspects::{Standing, Suspect},
    },
    budget::MB,
    figures::size,
};

const LISTED_SUSPECTS: usize = 3;
/// Reading the counters allocates some of this.
const IDLE_BYTES_A_SECOND: u64 = 32 << 10;
const WATCH_GROWTH: &str = "To see whether it grows, investigate the running process, or three \
                            captures with load between them.";
const WATCH_LONGER: &str =
    "Watch for longer under load, with a longer --interval or with more captures.";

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

impl Evidence {
    pub fn conclusion(&self) -> Conclusion {
        let (mut ruling, rising) = (rule(self), findings::rising_counts(self));
        if self.captures.len() > 1 && !self.is_dated() {
            ruling.message += " The files do not say when they were taken, so they were read as one \
                               process's, oldest first.";
        }
        let needs = self.needs(!rising.is_empty());
        let others = [
            findings::blocked_finalizer(self),
            findings::duplicate_strings(self),
            findings::fragmentation(self),
            findings::native_memory(self),
            findings::frequent_gen2(self),
        ];
        let suspects = self
            .suspects()
            .take(LISTED_SUSPECTS)
            .chain(self.notes.iter().take(LISTED_SUSPECTS));
        let all = (ruling.cause.clone().into_iter())
            .chain(stuck::crash(self))
            .chain(stuck::deadlocks(self))
            .chain(stuck::awaits(self))
            .chain(rising)
            .chain(others.into_iter().flatten())
            .chain(suspects.map(|suspect| findings::of_suspect(suspect, self)));
        let mut listed = Vec::<Finding>::new();
        for finding in all {
            // A closer look at a suspect includes the suspect's own words.
            let repeats = |earlier: &Finding| {
                earlier.message.ends_with(&finding.message) && earlier.path == finding.path
            };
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
            needs,
        }
    }
}

fn rule(evidence: &Evidence) -> Ruling {
    if let Some((reason, remedy)) = &evidence.objection {
        return Ruling::undecided(reason, remedy);
    }
    let by_growth = by_piles(evidence)
        .or_else(|| by_native_growth(evidence))
        .or_else(|| by_growth(evidence));
    let Some(stop) = &evidence.stopped_by else {
        let found = by_growth.or_else(|| by_stuck_work(evidence));
        return (found.or_else(|| by_size(evidence))).unwrap_or_else(|| no_cause(evidence));
    };
    if stop.kind == "noHeap" {
        let next = "Investigate a Heap or Full dump, a .gcdump, or the running process.";
        return Ruling::undecided(&stop.message, next);
    }
    // Growth that was confirmed stays so when the process then dies, as a leaking one may.
    let is_confirmed = |ruling: &Ruling| {
        stop.kind != "cancelled"
            && (ruling.cause.as_ref()).is_some_and(|it| it.growth == Growth::Confirmed)
    };
    by_growth.filter(is_confirmed).unwrap_or_else(|| {
        let message = format!("The investigation stopped early. {}", stop.message);
        let next = "Run it again. Any captures that it saved can be investigated as files.";
        Ruling::undecided(&message, next)
    })
}

/// Unless it ran out of memory, what a process holds is not why it crashed or hangs.
fn by_stuck_work(evidence: &Evidence) -> Option<Ruling> {
    let crash = evidence.dump.crash.as_ref();
    if crash.is_some_and(|it| it.is_for_lack_of_memory()) {
        return None;
    }
    let (cause, message) = match stuck::crash(evidence) {
        Some(crash) => (crash, "The dump is of a crash."),
        None => (
            stuck::deadlocks(evidence).next()?,
            "Some threads will never go on.",
        ),
    };
    Some(Ruling::on(Verdict::Cause, cause, message, None))
}

/// Threads, assemblies and contexts are the cause of native growth, and outweigh a small leak of objects.
fn by_piles(evidence: &Evidence) -> Option<Ruling> {
    let is_heavier = |suspect: &Suspect| !suspect.is_pile() && suspect.gained_bytes() >= MB;
    if evidence.growing.first().is_some_and(is_heavier) && !native_growth_leads(evidence) {
        return None;
    }
    let piles = evidence.growing.iter().filter(|suspect| suspect.is_pile());
    let (contexts, others): (Vec<_>, Vec<_>) =
        piles.partition(|it| it.has_pattern(Pattern::LoadContexts));
    let of = |suspect| findings::of_suspect(suspect, evidence);
    // Contexts that cannot unload are why their assemblies pile up.
    let cause = (contexts.into_iter().map(of))
        .chain(findings::rising_counts(evidence))
        .chain(others.into_iter().map(of))
        .find(|finding| finding.growth == Growth::Confirmed)?;
    let message = format!(
        "{} What piles up costs native memory, which that heap does not show.",
        heap_course(&evidence.captures)
    );
    let message = if evidence.has_captures() {
        &message
    } else {
        "What piles up costs native memory."
    };
    Some(Ruling::on(Verdict::Cause, cause, message, None))
}

fn by_native_growth(evidence: &Evidence) -> Option<Ruling> {
    let native = findings::native_memory(evidence).filter(|_| native_growth_leads(evidence))?;
    // Two readings, as a watcher has, confirm nothing. They still tell where a large rise is.
    let is_striking = match evidence.triage.memory()[..] {
        [_, last] => evidence
            .triage
            .native_growth(last.resident_bytes / 10)
            .is_some(),
        _ => false,
    };
    let message = match evidence.growing.is_empty() {
        true => "What grows is native memory, which no heap capture shows.",
        false => "Most of the growth is native memory. The objects that grow too may own it.",
    };
    (native.growth == Growth::Confirmed || is_striking)
        .then(|| Ruling::on(Verdict::OutsideGcHeap, native, message, None))
}

fn by_growth(evidence: &Evidence) -> Option<Ruling> {
    let whole = evidence
        .heap_bytes()
        .saturating_sub(evidence.captures.first()?.total.bytes);
    let is_striking =
        |suspect: &Suspect| suspect.gained_bytes() >= MB.max(evidence.heap_bytes() / 10);
    let is_large_pool = |note: &&Suspect| {
        note.standing == Standing::Pool && is_striking(note) && note.gained_bytes() * 2 >= whole
    };
    if let Some(pool) = evidence.notes.iter().find(is_large_pool) {
        let message = format!(
            "{} Most of that is a pool, which is no leak, but may never give it back.",
            heap_course(&evidence.captures)
        );
        let next = "Lower the most that is in use at once, as by flushing a large response while it is written.";
        return Some(Ruling::on(
            Verdict::Cause,
            findings::of_suspect(pool, evidence),
            &message,
            Some(next),
        ));
    }
    // A trickle that is confirmed does not explain a flood that is not.
    let suspect = evidence.growing.first()?;
    let cause = best_explanation(findings::of_suspect(suspect, evidence), evidence);
    if suspect.is_confirmed() {
        let gained: u64 = evidence
            .growing
            .iter()
            .chain(&evidence.notes)
            .map(Suspect::gained_bytes)
            .sum();
        let mut message = heap_course(&evidence.captures);
        if matches!(
            cause.kind,
            Kind::Pattern(Pattern::Collection) | Kind::Holder | Kind::DuplicateStrings
        ) {
            message += " A cache that is still filling would look the same.";
        }
        return (whole <= 10 * gained + MB)
            .then(|| Ruling::on(Verdict::Cause, cause, &message, None));
    }
    (evidence.captures.len() == 2 && is_striking(suspect)).then(|| {
        let message = "This is what grew between the two captures. One comparison does not show \
                       that it keeps growing.";
        let next = "Confirm it with a third capture, after more load.";
        Ruling::on(Verdict::Cause, cause, message, Some(next))
    })
}

fn native_growth_leads(evidence: &Evidence) -> bool {
    let memory = evidence.triage.memory();
    let (Some(native), [first, .., last]) = (evidence.triage.native_growth(0), &memory[..]) else {
        return false;
    };
    // The GC's figure counts garbage, so captures know better.
    let managed = match &evidence.captures[..] {
        // The triage lasts about one interval.
        all @ [first, .., last] => {
            last.total.bytes.saturating_sub(first.total.bytes) / (all.len() as u64 - 1)
        }
        _ => last.gc_gain(first),
    };
    // Finalizers that never run free nothing native either.
    let is_finalizers = (evidence.growing.first())
        .is_some_and(|suspect| suspect.has_pattern(Pattern::Finalizer) && suspect.is_confirmed());
    native / 2 >= managed && !is_finalizers
}

/// A closer look at the same objects says more than their root chain. An event or a timer that
/// holds them is the fault, though, whatever they contain.
fn best_explanation(held: Finding, evidence: &Evidence) -> Finding {
    let closer = match held.kind {
        Kind::Pattern(Pattern::Finalizer) => findings::blocked_finalizer(evidence),
        Kind::Pattern(Pattern::Collection) | Kind::Holder => findings::duplicate_strings(evidence)
            .filter(|strings| strings.bytes >= held.bytes.map(|bytes| bytes / 2)),
        _ => None,
    };
    closer.filter(|it| it.path == held.path).unwrap_or(held)
}

/// Where nothing is known to grow: what takes the room.
fn by_size(evidence: &Evidence) -> Option<Ruling> {
    let is_single = evidence.captures.len() == 1;
    // Without a capture, a GC heap that has not grown by a tenth of the process is taken as level.
    let is_quiet = match evidence.triage.memory()[..] {
        [first, .., last] => {
            !evidence.has_captures() && last.gc_gain(&first) < last.resident_bytes / 10
        }
        _ => false,
    };
    if !is_single && !is_quiet && !evidence.heap_is_level() {
        return None;
    }
    if let Some(native) =
        findings::native_memory(evidence).filter(|it| it.growth == Growth::NotMeasured)
    {
        let message = "Most of the memory is native, which no heap capture shows. It was not seen \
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
            "This is what holds the memory. One capture cannot show that it grows, so it may be \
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
    let course = heap_course(&evidence.captures);
    let doubt = |reason: &str, next| Ruling::undecided(format!("{course} {reason}").trim(), next);
    match evidence.captures.len() {
        0 => {
            let next = "Compare captures of its heap.";
            return doubt(
                "The triage alone cannot tell live objects from garbage.",
                next,
            );
        }
        1 => {
            let reason = "Nothing in it explains the process's memory, and one capture cannot \
                          show growth.";
            return doubt(reason, WATCH_GROWTH);
        }
        count if count < CONFIRMING_CAPTURES => {
            let next = "Add a third capture, after more load.";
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
    if !findings::rising_counts(evidence).is_empty() {
        return doubt(
            "The heap is level, but threads or assemblies were added.",
            WATCH_LONGER,
        );
    }
    if native_memory_crept(evidence) {
        return doubt("The heap is level, but native memory rose.", WATCH_LONGER);
    }
    let is_queued = evidence
        .holders
        .iter()
        .any(|it| it.has_pattern(Pattern::Finalizer));
    if (is_queued || evidence.finalizer_queue_is_stalled())
        && evidence
            .dump
            .finalizer
            .as_ref()
            .is_none_or(|it| it.running().is_some())
    {
        let next = "Look at the finalizer thread in a dump.";
        return doubt(
            "The heap is level, but objects keep waiting for their finalizers.",
            next,
        );
    }
    let mut message = format!("{course} Nothing kept growing in that time.");
    if evidence.notes.iter().any(|note| note.growth().is_some()) {
        message = format!("{course} What grew in that time has a limit.");
    }
    if evidence.triage.memory().is_empty() {
        message += " The growth of native memory was not measured.";
    }
    if evidence.triage.sum("alloc-rate") < evidence.triage.seconds() * IDLE_BYTES_A_SECOND {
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
    let after = evidence
        .last_reading
        .as_ref()
        .and_then(|reading| reading.memory);
    let (Some(before), Some(after)) = (evidence.triage.memory().pop(), after) else {
        return false;
    };
    // Walks leave some of their event buffers with the process's allocator.
    let allowance = match evidence.triage.native_growth(SLIGHT_NATIVE_GROWTH) {
        Some(_) => 4 * MB,
        None => 16 * MB + evidence.heap_bytes() / 4,
    };
    evidence.triage.native_gain(&before, &after) > allowance
}

fn heap_course(captures: &[Capture]) -> String {
    match captures {
        [] => String::new(),
        [only] => format!("The heap holds {}.", size(only.total.bytes)),
        [first, .., last] => {
            let span = first.unix_ms.zip(last.unix_ms).map(|(start, end)| {
                let time = Duration::from_secs(start.abs_diff(end).div_ceil(1000));
                format!(" over {}", humantime::format_duration(time))
            });
            format!(
                "The heap went from {} to {} in {} captures{}.",
                size(first.total.bytes),
                size(last.total.bytes),
                captures.len(),
                span.unwrap_or_default()
            )
        }
    }
}
