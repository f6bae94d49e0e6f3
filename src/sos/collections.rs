//! `dumpcollection`: the entries of a collection, without its storage.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::{
    Answer, Arguments, Session, hex,
    objects::{CHARACTER_BYTES, ELEMENT_BYTES},
    reader::{Instance, Slot},
};
use crate::{
    error::{Error, ErrorKind, Result},
    limits::SHOWN_ENTRIES,
    report::text::{grouped, printable},
};

/// It gets a key, if entries have one, and a value.
type Visitor<'v, 'a> = &'v mut dyn FnMut(Option<Slot<'a>>, Slot<'a>) -> Result<ControlFlow<()>>;
/// Visits the entries, and gives their count.
type Lister = for<'v, 'a> fn(Instance<'a>, Visitor<'v, 'a>) -> Result<i64>;

const KINDS: [(&str, Lister); 4] = [
    ("System.Collections.Generic.List", list),
    ("System.Collections.Generic.Dictionary", |it, visit| {
        hash_table(it, ["next", "key", "value"], visit)
    }),
    ("System.Collections.Generic.HashSet", |it, visit| {
        hash_table(it, ["Next", "", "Value"], visit)
    }),
    (
        "System.Collections.Concurrent.ConcurrentDictionary",
        concurrent_dictionary,
    ),
];

fn present<'a>(instance: Option<Instance<'a>>) -> Result<Instance<'a>> {
    let message = "A part of the collection is null or of a type that is not loaded. `dumpobj` shows its fields.";
    instance.ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
}

fn list<'a>(list: Instance<'a>, visit: Visitor<'_, 'a>) -> Result<i64> {
    let count = list.integer("_size")?;
    for item in list.elements_of("_items")?.take(count as usize) {
        if visit(None, item)?.is_break() {
            break;
        }
    }
    Ok(count)
}

fn hash_table<'a>(
    table: Instance<'a>,
    [next, key, value]: [&str; 3],
    visit: Visitor<'_, 'a>,
) -> Result<i64> {
    let used = table.integer("_count")?;
    for entry in table.elements_of("_entries")?.take(used as usize) {
        let entry = present(entry.instance()?)?;
        let key = (!key.is_empty()).then(|| entry.field(key)).transpose()?;
        // A lower link is one of the free list.
        if entry.integer(next)? >= -1 && visit(key, entry.field(value)?)?.is_break() {
            break;
        }
    }
    Ok(used - table.integer("_freeCount")?)
}

fn concurrent_dictionary<'a>(dictionary: Instance<'a>, visit: Visitor<'_, 'a>) -> Result<i64> {
    let tables = present(dictionary.child("_tables")?)?;
    let counts = tables.elements_of("_countPerLock")?.map(Slot::integer);
    let count = counts.sum::<Result<i64>>()?;
    // A damaged chain may be a ring. A writer may have linked one node more than it has counted.
    let mut left = count + 1;
    'buckets: for bucket in tables.elements_of("_buckets")? {
        // From .NET 8 on, a struct wraps each bucket's first node.
        let wrapper = bucket
            .instance()?
            .map(|it| it.optional("_node"))
            .transpose()?;
        let mut next = wrapper.flatten().unwrap_or(bucket).instance()?;
        while let Some(node) = next {
            left -= 1;
            if left < 0 || visit(Some(node.field("_key")?), node.field("_value")?)?.is_break() {
                break 'buckets;
            }
            next = node.child("_next")?;
        }
    }
    Ok(count)
}

/// With the type of an object that has no other meaning.
fn words(slot: Slot<'_>) -> Result<(String, serde_json::Value)> {
    let shown = slot.shown()?;
    let object = slot
        .instance()
        .ok()
        .flatten()
        .filter(|_| shown.meaning().is_none());
    let name = object.map(Instance::display_name).transpose()?;
    let text = name
        .as_ref()
        .map_or_else(|| shown.inline(), |it| format!("{} {it}", shown.inline()));
    Ok((text, shown.json(json!({ "type": name }))))
}

pub(super) fn run(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let start = arguments.number("start")?.unwrap_or(0);
    let end = start.saturating_add(arguments.number("length")?.unwrap_or(SHOWN_ENTRIES));
    let collection = session.checked_instance(arguments.address()?)?;
    let (address, name) = (hex(collection.address()), collection.name()?);
    let mut kinds = KINDS
        .iter()
        .map(|(class, lister)| collection.is(class).map(|it| it.then_some(lister)));
    let Some(lister) = kinds.find_map(Result::transpose).transpose()? else {
        return Err(Error::invalid_argument(format!(
            "{address} is a {name}, and not a List, Dictionary, HashSet or ConcurrentDictionary. Use `dumpobj` or `dumparray`."
        )));
    };
    let (mut lines, mut rows, mut index, mut charge) =
        (String::new(), Vec::new(), 0, session.budget.charge());
    let count = lister(collection, &mut |key, value| {
        session.context.cancel.check()?;
        if index >= end {
            return Ok(Break(()));
        }
        if index >= start {
            let (key, value) = (key.map(words).transpose()?.unzip(), words(value)?);
            let line = format!("[{}] {}", key.0.unwrap_or(index.to_string()), value.0);
            charge.grow(2 * ELEMENT_BYTES + CHARACTER_BYTES * line.len() as u64)?;
            lines += &(printable(&line) + "\n");
            rows.push(json!({ "index": index, "key": key.1, "value": value.1 }));
        }
        index += 1;
        Ok(Continue(()))
    })?;
    let mut text = format!("Name:  {}\nCount: {count}\n{lines}", printable(&name));
    if let more @ 1.. = (count.max(0) as u64).saturating_sub(end) {
        text += &format!(
            "... and {} more. `dumpcollection -start {end} {address}` lists the next.\n",
            grouped(more)
        );
    }
    let json = json!({ "address": address, "name": name, "count": count, "entries": rows });
    Ok(Answer { json, text })
}
