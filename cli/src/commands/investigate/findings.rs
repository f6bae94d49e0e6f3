//! Each thing that the evidence can show, in words that claim no more than was measured.

use bytesize::ByteSize;
use indicatif::HumanCount;

use super::{
    conclusion::{Finding, Growth},
    evidence::{CLEAR_NATIVE_GROWTH, Evidence, MB, SLIGHT_NATIVE_GROWTH, Suspect},
};

/// A runtime and a large app's code need less native memory than this.
const MUCH_NATIVE_MEMORY: u64 = 200 * MB;

fn plain(kind: &str, growth: Growth, bytes: Option<u64>, message: String, advice: &str) -> Finding {
    Finding {
        kind: kind.to_owned(),
        growth,
        message,
        bytes,
        count: None,
        path: Vec::new(),
        outline: Vec::new(),
        advice: Some(advice.to_owned()),
    }
}

/// Of what is large and is no suspect of growth.
fn growth_of_the_rest(evidence: &Evidence) -> Growth {
    match evidence.heap_is_level() {
        true => Growth::Steady,
        false => Growth::NotMeasured,
    }
}

pub fn of_suspect(suspect: &Suspect, evidence: &Evidence) -> Finding {
    let (retained, gained) = (
        ByteSize(suspect.retained_bytes),
        ByteSize(suspect.bytes_delta),
    );
    let growth = match suspect.series.len() {
        0 => growth_of_the_rest(evidence),
        _ if suspect.is_confirmed() => Growth::Confirmed,
        _ => Growth::Unconfirmed,
    };
    let change = match suspect.series.len().saturating_sub(1) {
        0 if growth == Growth::Steady => ", and did not grow".to_owned(),
        0 => format!(" of the heap's {}", ByteSize(evidence.heap_bytes())),
        1 => format!(", and grew by {gained} in the one interval"),
        _ if suspect.is_slowing() => format!(", and grew by {gained} but ever more slowly"),
        intervals => format!(", and grew in each of {intervals} intervals, by {gained} in all"),
    };
    let advice = suspect.advice.as_ref().and_then(|advice| match growth {
        Growth::Confirmed => Some(advice.clone()),
        Growth::Steady => None,
        _ => Some(advice.replacen("Likely:", "If it keeps growing:", 1)),
    });
    Finding {
        kind: suspect.pattern.as_deref().unwrap_or("holder").to_owned(),
        growth,
        message: format!(
            "Objects of type {} retain {retained}{change}.",
            suspect.display_name
        ),
        bytes: Some(suspect.retained_bytes),
        count: Some(suspect.count),
        path: suspect.path.clone(),
        outline: suspect.outline.clone(),
        advice,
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
        ..finding
    }
}

pub fn blocked_finalizer(evidence: &Evidence) -> Option<Finding> {
    let finalizer = evidence.finalizer.as_ref().filter(|it| it.is_blocked())?;
    let message = format!(
        "The finalizer thread waits inside {}, with {} objects queued behind it.",
        finalizer.running.as_ref()?,
        HumanCount(finalizer.ready)
    );
    let advice = "Never block in a finalizer, and dispose these objects so that they need none.";
    let queued = evidence.suspects().find(|it| it.has_pattern("finalizer"));
    let bytes = queued.map(|suspect| suspect.retained_bytes);
    let finding = plain("finalizer", Growth::NotMeasured, bytes, message, advice);
    Some(explaining(finding, queued, evidence))
}

pub fn duplicate_strings(evidence: &Evidence) -> Option<Finding> {
    let (duplicates, heap) = (evidence.duplicates.as_ref()?, evidence.heap_bytes());
    let wasted = duplicates.wasted_bytes;
    if wasted < (2 * MB).max(heap / 5) {
        return None;
    }
    let mut message = format!("Copies of equal strings waste {}.", ByteSize(wasted));
    let holder = duplicates.worst.as_ref().and_then(|it| it.holder.as_ref());
    if let Some(worst) = &duplicates.worst {
        let place = holder.map_or(String::new(), |holder| format!(", mostly in {holder}"));
        let count = HumanCount(worst.count);
        message += &format!(" There are {count} of \"{}\"{place}.", worst.value);
    }
    let owner = evidence.suspects().find(|suspect| {
        let is_its_field = |holder: &String| {
            (holder.rsplit_once('.')).is_some_and(|(owner, _)| owner == suspect.display_name)
        };
        let is_in_bare_array = holder.is_some_and(|holder| holder.ends_with("[]"));
        holder.is_some_and(is_its_field)
            || suspect.type_name == "System.String"
                && is_in_bare_array
                && suspect.retained_bytes >= wasted / 2
    });
    let mut advice =
        "Keep one copy of each value: intern or pool the strings where they are read.".to_owned();
    if owner.is_some_and(|owner| !owner.series.is_empty()) {
        advice += " That only slows the growth: what holds them needs a limit too.";
    }
    let growth = growth_of_the_rest(evidence);
    let finding = plain("duplicateStrings", growth, Some(wasted), message, &advice);
    Some(explaining(finding, owner, evidence))
}

pub fn fragmentation(evidence: &Evidence) -> Option<Finding> {
    let large = evidence.large_objects.as_ref()?;
    let least = (32 * MB).max(large.heap_bytes.max(evidence.heap_bytes()) / 2);
    let message = format!(
        "The large object heap spans {}, of which {} is gaps between objects.",
        ByteSize(large.heap_bytes),
        ByteSize(large.free_bytes)
    );
    let advice = "Rent large buffers from ArrayPool, or compact that heap with \
                  GCSettings.LargeObjectHeapCompactionMode or GCConserveMemory.";
    let (growth, bytes) = (Growth::NotMeasured, Some(large.free_bytes));
    (large.free_bytes >= least).then(|| plain("lohFragmentation", growth, bytes, message, advice))
}

pub fn frequent_gen2(evidence: &Evidence) -> Option<Finding> {
    let activity = &evidence.activity;
    let message = format!(
        "Full collections are frequent: {} in {} seconds.",
        activity.gen2_collections, activity.seconds
    );
    let advice = "`trace report -p PID gc-pauses` gives their reasons, and `allocations` the code \
                  behind them. Short-lived arrays of 85,000 bytes or more are the usual one.";
    (activity.seconds_with_gen2 >= 3.max(activity.seconds / 3))
        .then(|| plain("frequentGen2", Growth::NotMeasured, None, message, advice))
}

pub fn native_memory(evidence: &Evidence) -> Option<Finding> {
    let (native, gc) = evidence.split()?;
    let sizes = format!(
        "{}, against {} for the GC heap",
        ByteSize(native),
        ByteSize(gc)
    );
    let grew = |bytes| {
        let gained = ByteSize(bytes);
        format!("Native memory grew in both halves of the triage, by {gained}. It is {sizes}.")
    };
    let (growth, message) = if let Some(bytes) = evidence.native_growth(CLEAR_NATIVE_GROWTH) {
        (Growth::Confirmed, grew(bytes))
    } else if native >= MUCH_NATIVE_MEMORY.max(4 * gc) {
        (
            Growth::NotMeasured,
            format!("Native memory is about {sizes}."),
        )
    } else {
        (
            Growth::Unconfirmed,
            grew(evidence.native_growth(SLIGHT_NATIVE_GROWTH)?),
        )
    };
    let advice = "Look at native libraries, Marshal.AllocHGlobal and NativeMemory, undisposed \
                  wrappers, threads and generated code. A native profiler such as heaptrack names the caller.";
    Some(plain("nativeMemory", growth, Some(native), message, advice))
}
