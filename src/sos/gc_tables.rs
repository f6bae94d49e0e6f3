//! The collector's own tables: `eeheap`, `gchandles` and `finalizequeue`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, loader, statistics::Statistics};
use crate::{
    clr::{Object, Walker, visit_handles},
    dac::model::{Generation, Handle, Segment},
    error::{Error, Result},
    report::text::{Align, Table},
};

const HANDLE_KINDS: [&str; 12] = [
    "WeakShort",
    "WeakLong",
    "Strong",
    "Pinned",
    "Variable",
    "RefCounted",
    "Dependent",
    "AsyncPinned",
    "SizedRef",
    "WeakWinRT",
    "WeakInteriorPointer",
    "CrossReference",
];

/// What one row of `gchandles` takes, as a table's cells and as JSON.
const HANDLE_ROW_BYTES: u64 = 1536;

pub(super) fn generation_name(generation: Generation) -> &'static str {
    match generation {
        Generation::Gen0 => "generation 0",
        Generation::Gen1 => "generation 1",
        Generation::Gen2 => "generation 2",
        Generation::Large => "Large object heap",
        Generation::Pinned => "Pinned object heap",
        Generation::Frozen => "Frozen object heap",
    }
}

pub(super) fn eeheap(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let [gc, loader] = ["gc", "loader"].map(|it| arguments.flag(it));
    arguments.finish()?;
    let mut answer = match loader && !gc {
        true => Answer {
            json: json!({}),
            text: String::new(),
        },
        false => segments(session)?,
    };
    if loader {
        let heaps = loader::heaps(session)?;
        (answer.json["loader"], answer.text) = (heaps.json, answer.text + &heaps.text);
    }
    Ok(answer)
}

fn segments(session: &Session<'_>) -> Result<Answer> {
    session.runtime().require_heap()?;
    let layout = &session.runtime().layout;
    let mut segments = layout.segments.clone();
    segments.sort_by_key(|segment| (segment.heap, segment.generation));
    let sizes = |segment: &Segment| {
        [
            segment.end - segment.start,
            segment.committed_end.saturating_sub(segment.start),
        ]
    };
    let both_ways = |size: u64| format!("0x{size:x} ({size})");
    let heaps = layout.finalizer_queues.len();
    let (mut text, mut rows) = (format!("Number of GC Heaps: {heaps}\n"), Vec::new());
    for group in
        segments.chunk_by(|one, other| (one.heap, one.generation) == (other.heap, other.generation))
    {
        let columns = [
            "segment",
            "begin",
            "allocated",
            "committed",
            "allocated size",
            "committed size",
        ];
        let mut table = Table::new(&columns.map(|name| (name, Align::Right)));
        for segment in group {
            let [address, start, end, committed_end] = [
                segment.address,
                segment.start,
                segment.end,
                segment.committed_end,
            ]
            .map(hex);
            let [allocated, committed] = sizes(segment);
            table.row(&[
                &address,
                &start,
                &end,
                &committed_end,
                &both_ways(allocated),
                &both_ways(committed),
            ]);
            rows.push(json!({
                "heap": segment.heap, "generation": segment.generation, "start": start, "end": end,
                "allocatedBytes": allocated, "committedBytes": committed,
            }));
        }
        let heap = if layout.is_server {
            format!("Heap {}, ", group[0].heap)
        } else {
            String::new()
        };
        text += &format!(
            "\n{heap}{}:\n{}",
            generation_name(group[0].generation),
            table.render()
        );
    }
    let [allocated, committed] = [0, 1].map(|which| {
        segments
            .iter()
            .map(|it| sizes(it)[which])
            .fold(0, u64::saturating_add)
    });
    text += &format!(
        "\nGC Allocated Heap Size:    Size: {} bytes.\n",
        both_ways(allocated)
    );
    text += &format!(
        "GC Committed Heap Size:    Size: {} bytes.\n",
        both_ways(committed)
    );
    let json = json!({ "heaps": heaps, "server": layout.is_server, "allocatedBytes": allocated, "committedBytes": committed, "segments": rows });
    Ok(Answer { json, text })
}

pub(super) fn gchandles(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (only_totals, wanted) = (arguments.flag("stat"), arguments.text("type")?);
    arguments.finish()?;
    session.runtime().require_heap()?;
    let is_wanted = |kind: &str| {
        wanted
            .as_ref()
            .is_none_or(|wanted| wanted.eq_ignore_ascii_case(kind))
    };
    if !HANDLE_KINDS.into_iter().any(is_wanted) {
        return Err(Error::invalid_argument(format!(
            "The kinds of handle are: {}.",
            HANDLE_KINDS.join(", ")
        )));
    }
    let columns = [
        ("Handle", Align::Right),
        ("Type", Align::Left),
        ("Object", Align::Right),
        ("Size", Align::Right),
        ("Data", Align::Right),
        ("Type", Align::Left),
    ];
    let (mut table, mut rows, mut counts) =
        (Table::new(&columns), Vec::new(), BTreeMap::<_, u64>::new());
    let (mut walker, mut statistics) = (Walker::new(session.runtime()), Statistics::default());
    let mut charge = session.budget.charge();
    visit_handles(session.runtime(), &session.context.cancel, |handle| {
        let kind = HANDLE_KINDS
            .get(handle.kind as usize)
            .copied()
            .unwrap_or("Other");
        let Some(object) = walker.read(handle.object).filter(|_| is_wanted(kind)) else {
            return Ok(());
        };
        statistics.add(&object);
        *counts.entry(kind).or_default() += 1;
        if !only_totals {
            let (address, target, name) = (
                hex(handle.address),
                hex(object.address),
                session.name(object.method_table)?,
            );
            charge.grow(HANDLE_ROW_BYTES + 3 * name.len() as u64)?;
            let value = (handle.kind == Handle::DEPENDENT).then(|| hex(handle.secondary));
            table.row(&[
                &address,
                kind,
                &target,
                &object.size.to_string(),
                value.as_deref().unwrap_or(""),
                &name,
            ]);
            rows.push(json!({ "handle": address, "kind": kind, "object": target, "size": object.size, "value": value, "type": name }));
        }
        Ok(())
    })?;
    let mut answer = statistics.answer(session)?;
    if !only_totals {
        (answer.text, answer.json["handles"]) =
            (format!("{}\n{}", table.render(), answer.text), rows.into());
    }
    answer.text += "\nHandles:\n";
    answer.text.extend(
        counts
            .iter()
            .map(|(kind, count)| format!("    {kind} Handles: {count}\n")),
    );
    answer.json["counts"] = json!(counts);
    Ok(answer)
}

pub(super) fn finalizequeue(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (only_ready, short) = (arguments.flag("allready"), arguments.flag("short"));
    arguments.flag("stat");
    arguments.finish()?;
    let runtime = session.runtime();
    runtime.require_heap()?;
    let (mut walker, mut charge) = (Walker::new(runtime), session.budget.charge());
    let (mut registered, mut ready) = (Vec::<Object>::new(), Vec::new());
    for queue in &runtime.layout.finalizer_queues {
        for ((start, end), objects) in [
            (queue.registered, &mut registered),
            (queue.ready, &mut ready),
        ] {
            for address in (start..end)
                .step_by(8)
                .map_while(|slot| runtime.memory().u64(slot))
            {
                charge.grow_for::<Object>(0)?;
                objects.extend(walker.read(address));
            }
        }
    }
    let shown = || {
        ready
            .iter()
            .chain(registered.iter().filter(|_| !only_ready))
    };
    let mut statistics = Statistics::default();
    shown().for_each(|object| statistics.add(object));
    let mut answer = statistics.answer(session)?;
    (
        answer.json["registered"],
        answer.json["readyForFinalization"],
    ) = (registered.len().into(), ready.len().into());
    answer.text = format!(
        "Registered for finalization {} objects\nReady for finalization {} objects\n\n{}",
        registered.len(),
        ready.len(),
        answer.text
    );
    if short {
        answer.text = shown().map(|object| hex(object.address) + "\n").collect();
        answer.json["addresses"] = shown().map(|object| hex(object.address)).collect::<Value>();
    }
    Ok(answer)
}
