//! On a runtime that we have not tested, compares what we read ourselves with what its DAC says.

use rustc_hash::FxHashSet;

use super::{Object, Runtime, Walker, visit_handles};
use crate::{
    dac::{
        model::{Field, Handle, Storage},
        protocol::{BATCH, Fields, ListedHandles, Statics},
    },
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    work::Work,
};

const TESTED: [u32; 4] = [6, 8, 9, 10];
/// Of each segment. Even a new process has a hundred types in so much.
const SAMPLED_BYTES: u64 = 256 << 10;
/// The DAC takes 2 KB for each handle that it lists. With more, only the tables' own links are checked.
const MOST_COMPARED_HANDLES: usize = 10_000;
/// The DAC leaves a string's final NUL out of its base size.
const NUL_BYTES: u32 = 2;

type Probe = fn(&Runtime, &[Object], Work<'_>) -> Result<bool>;

const PROBES: [(&str, Probe); 5] = [
    ("MethodTables", method_tables),
    ("fields and GCDescs", fields),
    ("GC handles", handles),
    ("finalizer queues", finalizer_queues),
    ("statics", statics),
];

pub(crate) fn is_tested(major_version: u32) -> bool {
    TESTED.contains(&major_version)
}

/// A DAC runs only on its own C library, so ours is the runtime's.
pub(crate) fn needs_probing(major_version: u32) -> bool {
    !is_tested(major_version) || cfg!(target_env = "musl")
}

/// A warning where all holds, and `None` for a tested runtime.
pub(super) fn check(runtime: &Runtime, work: Work<'_>) -> Result<Option<Warning>> {
    let install = &runtime.image.runtime;
    if !needs_probing(install.major_version()) {
        return Ok(None);
    }
    let untested = format!(
        "This release has not been tested on .NET {}{}",
        install.version,
        if cfg!(target_env = "musl") {
            " with musl"
        } else {
            ""
        }
    );
    let outcome = if runtime.layout.is_inside_gc || runtime.require_heap().is_err() {
        "and its layouts cannot be checked without a whole heap"
    } else if let Some(what) = first_to_differ(runtime, work)? {
        let message = format!(
            "{untested}, whose {what} are not laid out as it expects. Update it, or walk the heap \
             of the running process, which needs no layouts."
        );
        return Err(Error::new(ErrorKind::Unsupported, message));
    } else {
        "but the layouts that it relies on were checked, and hold"
    };
    let message = format!("{untested}, {outcome}.");
    Ok(Some(Warning::new(WarningKind::UntestedRuntime, message)))
}

pub(super) fn first_to_differ(runtime: &Runtime, work: Work<'_>) -> Result<Option<&'static str>> {
    let samples = samples(runtime, work)?;
    for (what, probe) in PROBES {
        if !probe(runtime, &samples, work)? {
            return Ok(Some(what));
        }
    }
    Ok(None)
}

/// An object of each of the first types.
fn samples(runtime: &Runtime, work: Work<'_>) -> Result<Vec<Object>> {
    let (mut walker, mut samples) = (Walker::new(runtime), Vec::new());
    let mut seen = FxHashSet::from_iter([runtime.layout.free_type]);
    for segment in &runtime.layout.segments {
        let mut head = *segment;
        head.end = (head.end).min(head.start.saturating_add(SAMPLED_BYTES));
        walker.walk(&head, work.cancel, |_, object| {
            let is_new = seen.insert(object.method_table);
            samples.extend((is_new && samples.len() < BATCH).then_some(object));
            Ok(())
        })?;
    }
    Ok(samples)
}

fn types_of(samples: &[Object]) -> Vec<u64> {
    samples.iter().map(|object| object.method_table).collect()
}

fn method_tables(runtime: &Runtime, samples: &[Object], work: Work<'_>) -> Result<bool> {
    let types = runtime.types(&types_of(samples), work)?;
    let agrees = samples.iter().zip(types).all(|(object, info)| {
        info.is_some_and(|info| {
            let is_string = object.method_table == runtime.layout.string_type;
            let base = u64::from(info.base_size) + u64::from(NUL_BYTES) * u64::from(is_string);
            let size = base + u64::from(info.component_size) * u64::from(object.length);
            object.size == size && object.has_pointers == info.contains_pointers
        })
    });
    Ok(agrees && !samples.is_empty())
}

/// A type that has no struct for a field has references exactly where its fields say.
fn fields(runtime: &Runtime, samples: &[Object], work: Work<'_>) -> Result<bool> {
    let (mut walker, mut compared) = (Walker::new(runtime), 0);
    let lists = runtime.list(Fields(types_of(samples)), work)?;
    for (sample, mut fields) in samples.iter().zip(lists) {
        fields.retain(|field| field.storage == Storage::Instance);
        if fields.is_empty() || fields.iter().any(|it| it.element_type == Field::VALUE_TYPE) {
            continue;
        }
        let is_set = |offset: &u64| runtime.memory().u64(sample.address + offset) != Some(0);
        let references = fields.iter().filter(|field| field.is_reference());
        let offsets = references.map(|field| u64::from(field.offset) + 8);
        let (declared, mut mapped): (FxHashSet<u64>, FxHashSet<u64>) =
            (offsets.filter(is_set).collect(), FxHashSet::default());
        if let Some(object) = walker.read(sample.address) {
            walker.references(&object, |offset, _| {
                mapped.insert(offset);
                Ok(())
            })?;
        }
        if declared != mapped {
            return Ok(false);
        }
        compared += mapped.len();
    }
    Ok(compared > 0)
}

fn handles(runtime: &Runtime, _: &[Object], work: Work<'_>) -> Result<bool> {
    let mut ours = FxHashSet::<Handle>::default();
    let walked = visit_handles(runtime, work.cancel, |handle| {
        ours.extend((ours.len() < MOST_COMPARED_HANDLES).then_some(handle));
        Ok(())
    });
    work.cancel.check()?;
    let mut holds = walked.is_ok() && !ours.is_empty();
    if holds && ours.len() < MOST_COMPARED_HANDLES {
        runtime.ask(ListedHandles, work, |handle| {
            holds &= handle.object == 0 || ours.contains(&handle);
            Ok(())
        })?;
    }
    Ok(holds)
}

/// Every runtime registers some objects of its own, such as its threads.
fn finalizer_queues(runtime: &Runtime, _: &[Object], _: Work<'_>) -> Result<bool> {
    let queues = || runtime.layout.finalizer_queues.iter();
    let parts = || queues().flat_map(|queue| [queue.registered, queue.ready]);
    let is_object = |slot: u64| {
        let object = runtime.memory().u64(slot);
        object.is_some_and(|object| runtime.segment_of(object).is_some())
    };
    let is_list = |(start, end): (u64, u64)| {
        start == end || start < end && is_object(start) && is_object(end.wrapping_sub(8))
    };
    Ok(parts().all(is_list) && queues().any(|queue| queue.registered.0 < queue.registered.1))
}

/// Those of generic types are found in another way than the rest, and every runtime has both.
fn statics(runtime: &Runtime, _: &[Object], work: Work<'_>) -> Result<bool> {
    let (mut seen, mut are_objects) = ([false; 2], true);
    runtime.ask(Statics, work, |found| {
        seen[usize::from(found.name.contains("Comparer<"))] = true;
        are_objects &= runtime.segment_of(found.object).is_some();
        Ok(())
    })?;
    Ok(are_objects && seen == [true; 2])
}
