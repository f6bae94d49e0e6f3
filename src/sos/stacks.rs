//! What threads run and refer to: `clrstack`, `parallelstacks` and `dumpstackobjects`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, source::Source, table, values::PREVIEW_UNITS};
use crate::{
    dac::{model::Thread, protocol::Frames},
    error::Result,
    image::{self, Window, arch::ARCH},
    report::text::printable,
};

/// What a frame takes as a row and as a line, beside its name.
const FRAME_BYTES: u64 = 1000;
/// That `parallelstacks` names for each stack.
const NAMED_THREADS: usize = 8;

impl<'a> Session<'a> {
    /// With their indices: the chosen one, or `all` that have not ended.
    pub(super) fn threads(&self, all: bool) -> impl Iterator<Item = (usize, &'a Thread)> + use<'a> {
        let (threads, chosen) = (&self.runtime().layout.threads, self.chosen_thread());
        (threads.iter().enumerate())
            .filter(move |&(index, it)| if all { it.os_id != 0 } else { index == chosen })
    }

    /// The innermost first.
    pub(super) fn methods_on(&self, thread: &Thread) -> Result<Vec<String>> {
        let frames = self.list(Frames(thread.os_id))?.into_iter();
        let mut methods =
            Vec::from_iter(frames.filter_map(|it| Some((it.method?.name, it.is_managed))));
        // The runtime's record of a call into native code repeats the method that made it.
        methods.dedup_by(|next, record| {
            let repeats = next.0 == record.0 && !record.1;
            record.1 |= repeats;
            repeats
        });
        Ok(methods.into_iter().map(|it| it.0).collect())
    }
}

fn heading(index: usize, thread: &Thread) -> String {
    let role = if thread.is_finalizer {
        " (Finalizer)"
    } else {
        ""
    };
    format!("OS Thread Id: 0x{:x} ({index}){role}\n", thread.os_id)
}

pub(super) fn clrstack(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let all = arguments.flag("all");
    arguments.finish()?;
    let (mut text, mut stacks, mut source) = (String::new(), Vec::new(), Source::new(session));
    for (index, thread) in session.threads(all) {
        let (mut table, mut rows) = (table(&["Child SP", "IP"], &["Call Site"]), Vec::new());
        for (depth, frame) in session.list(Frames(thread.os_id))?.into_iter().enumerate() {
            // Only the first frame is at its instruction. The others will return to theirs.
            let code = frame.code.wrapping_sub((depth > 0).into());
            let mut site = source.site(frame.method.as_ref().ok_or("[runtime frame]"), code)?;
            site.json["ip"] = hex(frame.code).into();
            table.row(&[&hex(frame.stack_pointer), &hex(frame.code), &site.text]);
            rows.push(site.json);
        }
        text += &format!("{}{}\n", heading(index, thread), table.render());
        stacks.push(json!({ "index": index, "osId": thread.os_id, "finalizer": thread.is_finalizer, "frames": rows }));
    }
    let json = json!({ "threads": stacks });
    Ok(Answer { json, text })
}

pub(super) fn parallelstacks(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let named = if arguments.flag("allthreads") {
        usize::MAX
    } else {
        NAMED_THREADS
    };
    arguments.finish()?;
    // By their frames from the outermost in, so that stacks with one beginning lie together.
    let (mut groups, mut charge) = (
        BTreeMap::<Vec<String>, Vec<u32>>::new(),
        session.budget.charge(),
    );
    for (_, thread) in session.threads(true) {
        let frames = Vec::from_iter(session.methods_on(thread)?.into_iter().rev());
        if !groups.contains_key(&frames) {
            charge.grow(
                frames
                    .iter()
                    .map(|it| FRAME_BYTES + 4 * it.len() as u64)
                    .sum(),
            )?;
        }
        if !frames.is_empty() {
            groups.entry(frames).or_default().push(thread.os_id);
        }
    }
    // For each frame of the stack in hand, the threads so far that have it there.
    let (mut text, mut counts, mut rest) = (String::new(), Vec::new(), groups.iter().peekable());
    while let Some((frames, threads)) = rest.next() {
        counts.resize(frames.len(), 0);
        counts.iter_mut().for_each(|count| *count += threads.len());
        let next = rest.peek().into_iter().flat_map(|it| it.0);
        let shared = frames
            .iter()
            .zip(next)
            .take_while(|(one, other)| one == other)
            .count();
        let ids = threads.iter().take(named).map(|it| format!("{it:x}"));
        let ids = Vec::from_iter(ids.chain((threads.len() > named).then(|| "...".into())));
        text += &format!("~~~~ {}\n", ids.join(","));
        for (count, frame) in counts.drain(shared..).zip(&frames[shared..]).rev() {
            text += &format!("{count:>6} {}\n", printable(frame));
        }
        text += if shared == 0 { "\n" } else { "" };
    }
    let count: usize = groups.values().map(Vec::len).sum();
    text += &format!(
        "==> {count} threads with {} distinct stacks\n",
        groups.len()
    );
    let row = |(frames, threads): (&Vec<String>, _)| json!({ "osIds": threads, "frames": Vec::from_iter(frames.iter().rev()) });
    let json = json!({ "threadCount": count, "stacks": groups.iter().map(row).collect::<Value>() });
    Ok(Answer { json, text })
}

/// As in SOS, any word that is the address of an object counts, so some may be stale.
pub(super) fn dumpstackobjects(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let (runtime, mut text, mut rows) = (session.runtime(), String::new(), Vec::new());
    for (index, thread) in session.threads(false) {
        let ((limit, base), mut window) = (thread.stack, Window::new(runtime.memory()));
        let top = match &runtime.image.source {
            image::Source::Dump(core) => core
                .registers(thread.os_id)
                .map(|it| it[ARCH.stack_pointer]),
            image::Source::Copy(_) => None,
        };
        // The innermost slot of each.
        let (mut slots, mut charge) = (FxHashMap::default(), session.budget.charge());
        let mut slot = top.filter(|it| (limit..base).contains(it)).unwrap_or(limit) & !7;
        while slot < base {
            session.context.cancel.check_at((slot / 8) as usize)?;
            let word = window.u64(slot);
            if let Some(word) = word.filter(|&it| runtime.segment_of(it).is_some()) {
                charge.grow(FRAME_BYTES)?;
                slots.entry(word).or_insert(slot);
            }
            let gap_end = word.map_or_else(|| runtime.memory().end_of_gap(slot) & !7, |_| 0);
            slot = gap_end.max(slot.saturating_add(8));
        }
        let mut found = Vec::new();
        session.walk(|_, _, object| {
            let slot = slots
                .get(&object.address)
                .filter(|_| object.method_table != runtime.layout.free_type);
            found.extend(slot.map(|&slot| (slot, object.address, object.method_table)));
            Ok(())
        })?;
        found.sort_unstable();
        let mut table = table(&["SP/REG", "Object"], &["Name"]);
        for (slot, address, method_table) in found {
            let (name, string) = (
                session.name(method_table)?,
                session.string(address, PREVIEW_UNITS),
            );
            let line = string
                .as_ref()
                .map_or(name.clone(), |it| format!("{name} \"{it}\""));
            table.row(&[&hex(slot), &hex(address), &line]);
            rows.push(
                json!({ "slot": hex(slot), "address": hex(address), "name": name, "text": string }),
            );
        }
        text = heading(index, thread) + &table.render();
    }
    Ok(Answer {
        json: json!({ "objects": rows }),
        text,
    })
}
