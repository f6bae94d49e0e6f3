//! Where in the GC heap things are: `gcheapstat` and `gcwhere`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, gc_tables::generation_name, hex, table};
use crate::{
    dac::model::Generation,
    error::{Error, Result},
    report::text::grouped,
};

/// As SOS heads its columns.
pub(super) const GENERATIONS: [(&str, Generation); 6] = [
    ("Gen0", Generation::Gen0),
    ("Gen1", Generation::Gen1),
    ("Gen2", Generation::Gen2),
    ("LOH", Generation::Large),
    ("POH", Generation::Pinned),
    ("FOH", Generation::Frozen),
];

pub(super) fn gcheapstat(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let layout = &session.runtime().layout;
    // By heap and generation: the bytes that are allocated, free among those, and committed.
    let mut sizes = BTreeMap::<(u32, Generation), [u64; 3]>::new();
    for segment in &layout.segments {
        let [allocated, _, committed] =
            sizes.entry((segment.heap, segment.generation)).or_default();
        *allocated = allocated.saturating_add(segment.end - segment.start);
        *committed = committed.saturating_add(segment.committed_end.saturating_sub(segment.start));
    }
    session.walk(|_, segment, object| {
        if object.method_table == layout.free_type {
            sizes.entry((segment.heap, segment.generation)).or_default()[1] += object.size;
        }
        Ok(())
    })?;
    let mut heaps = Vec::from_iter(sizes.keys().map(|it| Some(it.0)));
    heaps.dedup();
    let mut text = String::new();
    for (at, title) in ["Allocated", "Free space", "Committed"]
        .into_iter()
        .enumerate()
    {
        let mut table = table(&[&["Heap"][..], &GENERATIONS.map(|it| it.0)].concat(), &[]);
        for heap in heaps.iter().copied().chain([None]) {
            let sum = |generation| {
                let rows = sizes
                    .iter()
                    .filter(|(key, _)| key.1 == generation && heap.is_none_or(|it| it == key.0));
                grouped(rows.map(|it| it.1[at]).fold(0, u64::saturating_add))
            };
            let (name, sums) = (
                heap.map_or("Total".to_owned(), |it| format!("Heap{it}")),
                GENERATIONS.map(|it| sum(it.1)),
            );
            table.row(&[&[&*name][..], &sums.each_ref().map(String::as_str)].concat());
        }
        text += &format!("{title}:\n{}\n", table.render());
    }
    let row = |((heap, generation), [allocated, free, committed]): (
        (u32, Generation),
        [u64; 3],
    )| {
        json!({ "heap": heap, "generation": generation, "bytes": allocated, "freeBytes": free, "committedBytes": committed })
    };
    Ok(Answer {
        json: json!({ "generations": sizes.into_iter().map(row).collect::<Value>() }),
        text,
    })
}

pub(super) fn gcwhere(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let address = arguments.address()?;
    session.runtime().require_heap()?;
    let outside = || {
        Error::invalid_argument(format!(
            "{} is outside the GC heap. `eeheap -gc` lists its segments.",
            hex(address)
        ))
    };
    let segment = session.runtime().segment_of(address).ok_or_else(outside)?;
    let [address, record, start, end] =
        [address, segment.address, segment.start, segment.end].map(hex);
    let mut text = table(
        &["Address", "Heap", "Segment"],
        &["Generation", "Allocated"],
    );
    text.row(&[
        &address,
        &segment.heap.to_string(),
        &record,
        generation_name(segment.generation),
        &format!("{start}-{end}"),
    ]);
    let json = json!({ "address": address, "heap": segment.heap, "segment": record, "generation": segment.generation, "start": start, "end": end });
    Ok(Answer {
        json,
        text: text.render(),
    })
}
