//! What a verdict needs of a dump: the split of its memory, its finalizer thread, its strings, the
//! gaps between its large objects, and work that has stopped.

use super::{DuplicateOptions, DuplicateStrings, Session, run};
use crate::{
    analysis::{
        suspects::LARGE_OBJECT_BYTES,
        verdict::{Evidence, Finalizer, LargeObjects},
    },
    dac::model::{Generation, Segment},
    error::{ErrorKind, Result},
    figures::size,
    heap::Graph,
    image::Source,
    report::{Check, Report},
};

const LEAST_COPIES: u64 = 32;
const LEAST_WASTED_KB: u64 = 10;

/// The verdict can do without any of the checks, so one that fails only says so. `live` is the dump's graph.
pub(crate) fn examine(
    session: &Session<'_>,
    live: Option<&Graph>,
    evidence: &mut Evidence,
) -> Result<Vec<Check>> {
    let (layout, mut checks) = (&session.runtime().layout, Vec::new());
    let mut note = |title, words: &[&str], outcome: Result<String>| match outcome {
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
        outcome => {
            checks.push(Check::new(title, words, outcome));
            Ok(())
        }
    };
    let sum = |bytes: fn(&Segment) -> u64| {
        layout
            .segments
            .iter()
            .map(bytes)
            .fold(0, u64::saturating_add)
    };
    let gc_bytes = sum(|segment| segment.committed_end.saturating_sub(segment.start));
    let heap_bytes = sum(|it| {
        if it.generation == Generation::Large {
            it.end - it.start
        } else {
            0
        }
    });
    let native_bytes = match &session.runtime().image.source {
        Source::Dump(core) => Some(core.written_bytes().saturating_sub(gc_bytes)),
        Source::Copy(_) => None,
    };
    evidence.dump.split = native_bytes.map(|native| (native, gc_bytes));
    let mut split = format!(
        "GC heap: {}\nLarge object heap: {}",
        size(gc_bytes),
        size(heap_bytes)
    );
    split.extend(native_bytes.map(|it| {
        format!(
            "\nOther memory in use, from a sample of the file's pages: {}",
            size(it)
        )
    }));
    note(
        "Split the dump's memory",
        &["dump", "analyze", "-c", "eeheap -gc"],
        Ok(split),
    )?;

    let analyze = |line| ["dump", "analyze", "-c", line];
    let known = &mut evidence.dump;
    if let Some(crash) = session.dump.crash {
        let found = session.crash(crash).map(|(crash, text)| {
            known.crash = Some(crash);
            text
        });
        let has_exception = known
            .crash
            .as_ref()
            .is_some_and(|it| it.exception.is_some());
        note(
            "Look at the crash",
            &analyze(if has_exception { "pe" } else { "clrstack" }),
            found,
        )?;
    }
    let found = session.deadlocks().map(|(rings, text)| {
        known.deadlocks = rings;
        text
    });
    note("Look for deadlocks", &analyze("syncblk"), found)?;
    let found = session.awaits(live).map(|(awaits, text)| {
        known.awaits = awaits;
        text
    });
    note(
        "Count the live async methods that wait",
        &analyze("dumpasync --stats"),
        found,
    )?;

    if let Some(index) = layout.threads.iter().position(|thread| thread.is_finalizer) {
        let choice = format!("setthread {index}");
        let words = [
            "dump",
            "analyze",
            "-c",
            &choice,
            "-c",
            "clrstack",
            "-c",
            "finalizequeue -allready",
        ];
        let found = finalizer(session, index).map(|(finalizer, text)| {
            evidence.dump.finalizer = Some(finalizer);
            text
        });
        note("Check the finalizer thread and its queue", &words, found)?;
    }
    if let Some(live_bytes) = evidence.dominant_string_bytes() {
        let options = DuplicateOptions {
            least_count: LEAST_COPIES,
            least_bytes: LEAST_WASTED_KB << 10,
            ..DuplicateOptions::default()
        };
        let found = DuplicateStrings::find(session, &options, None).map(|found| {
            evidence.dump.duplicates = Some(found.among_live(live_bytes));
            found.text()
        });
        let [copies, wasted] = [LEAST_COPIES, LEAST_WASTED_KB].map(|least| least.to_string());
        note(
            "Find duplicate strings",
            &["dstrings", "-c", &copies, "-s", &wasted],
            found,
        )?;
    }
    if heap_bytes >= LargeObjects::LEAST_FREE_BYTES {
        let found = free_among_large_objects(session).map(|free_bytes| {
            evidence.dump.large_objects = Some(LargeObjects {
                heap_bytes,
                free_bytes,
            });
            format!("Free: {} of {}", size(free_bytes), size(heap_bytes))
        });
        let line = format!("dumpheap -stat -min {LARGE_OBJECT_BYTES}");
        note(
            "Measure the gaps in the large object heap",
            &["dump", "analyze", "-c", &line],
            found,
        )?;
    }
    Ok(checks)
}

fn finalizer(session: &Session<'_>, thread: usize) -> Result<(Finalizer, String)> {
    let layout = &session.runtime().layout;
    let frames = session.methods_on(&layout.threads[thread])?;
    let slots = layout
        .finalizer_queues
        .iter()
        .map(|queue| queue.ready.1.saturating_sub(queue.ready.0) / 8);
    let text = format!(
        "{}\n\n{}",
        frames.join("\n"),
        run("finalizequeue -allready", session)?.text
    );
    Ok((
        Finalizer {
            ready: slots.fold(0, u64::saturating_add),
            frames,
        },
        text.trim().to_owned(),
    ))
}

fn free_among_large_objects(session: &Session<'_>) -> Result<u64> {
    let (free_type, mut free) = (session.runtime().layout.free_type, 0u64);
    session.walk(|_, segment, object| {
        if segment.generation == Generation::Large && object.method_table == free_type {
            free = free.saturating_add(object.size);
        }
        Ok(())
    })?;
    Ok(free)
}
