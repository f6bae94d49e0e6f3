//! Strings that the heap holds many times, and the field that holds most of each.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Session, gc_tables::generation_name, hex, reader::STRING_CHARACTERS};
use crate::{
    analysis::verdict,
    clr::{Object, Walker, field_at},
    column::Column,
    dac::{model::Generation, protocol::Fields},
    error::Result,
    heap::{Graph, type_name},
    image::Window,
    report::{
        Report,
        text::{Align, Table, grouped},
    },
};

pub(crate) struct DuplicateOptions {
    pub least_count: u64,
    pub least_bytes: u64,
    pub shown_length: usize,
    pub with_generations: bool,
    pub with_strings: bool,
}

impl Default for DuplicateOptions {
    fn default() -> Self {
        Self {
            least_count: 128,
            least_bytes: 100 << 10,
            shown_length: 64,
            with_generations: true,
            with_strings: true,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct GenerationFigures {
    heap_bytes: u64,
    strings: u64,
    string_bytes: u64,
    /// Of the strings that have an earlier copy anywhere in the heap.
    duplicate_bytes: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Duplicate {
    value: String,
    length: u32,
    count: u64,
    bytes: u64,
    wasted_bytes: u64,
    /// Of one copy.
    address: String,
    /// `Shop.Order.Currency`, or an array's type.
    holder: Option<String>,
    holder_count: u64,
}

#[derive(Serialize)]
pub(crate) struct DuplicateStrings {
    #[serde(skip_serializing_if = "Option::is_none")]
    generations: Option<BTreeMap<Generation, GenerationFigures>>,
    /// The most wasteful first.
    #[serde(skip_serializing_if = "Option::is_none")]
    duplicates: Option<Vec<Duplicate>>,
}

/// Two different strings of one length share a 64-bit hash about once in a million heaps of
/// millions of strings.
fn content_hash(walker: &mut Walker<'_>, string: &Object) -> Option<u64> {
    let (mut hasher, end) = (DefaultHasher::new(), 2 * u64::from(string.length));
    for start in (0..end).step_by(Window::LONGEST) {
        let length = (end - start).min(Window::LONGEST as u64) as usize;
        hasher.write(
            walker
                .window
                .get(string.address + STRING_CHARACTERS + start, length)?,
        );
    }
    Some(hasher.finish())
}

/// Tells whether each object of a walk is in `graph`. Without a graph, all count.
fn filter(graph: Option<&Graph>) -> impl FnMut(&Object) -> bool {
    let mut next = 0;
    move |object| {
        graph.is_none_or(|graph| {
            let is_next = next < graph.node_count() && graph.addresses.get(next) == object.address;
            next += u32::from(is_next);
            is_next
        })
    }
}

impl DuplicateStrings {
    /// The search counts dead strings too, and all of those may be duplicates.
    pub(super) fn among_live(&self, live_bytes: u64) -> verdict::Duplicates {
        let generations = self.generations.iter().flat_map(BTreeMap::values);
        let bytes: u64 = generations.clone().map(|it| it.string_bytes).sum();
        let duplicate_bytes: u64 = generations.map(|it| it.duplicate_bytes).sum();
        let worst = self.duplicates.iter().flatten().find_map(|it| {
            Some(verdict::Duplicate {
                holder: it.holder.clone()?,
                value: it.value.clone(),
                count: it.count,
            })
        });
        verdict::Duplicates {
            wasted_bytes: duplicate_bytes.saturating_sub(bytes.saturating_sub(live_bytes)),
            worst,
        }
    }

    /// With `live`, the graph of the same memory, garbage is left out.
    pub fn find(
        session: &Session<'_>,
        options: &DuplicateOptions,
        live: Option<&Graph>,
    ) -> Result<Self> {
        let layout = &session.runtime().layout;
        let mut generations = BTreeMap::<Generation, GenerationFigures>::new();
        // For each distinct string its first copy and its count; for each copy its address and string.
        let (mut indices, mut distinct) = (
            FxHashMap::<(u64, u32), usize>::default(),
            Vec::<(Object, u64)>::new(),
        );
        let (mut copies, mut charge) = (
            Column::<[u64; 2]>::new(session.budget),
            session.budget.charge(),
        );
        let mut counts = filter(live);
        session.walk(|walker, segment, object| {
            if !counts(&object) {
                return Ok(());
            }
            let figures = generations.entry(segment.generation).or_default();
            figures.heap_bytes += if object.method_table == layout.free_type {
                0
            } else {
                object.size
            };
            let Some(hash) = (object.method_table == layout.string_type)
                .then(|| content_hash(walker, &object))
                .flatten()
            else {
                return Ok(());
            };
            let index = *indices
                .entry((hash, object.length))
                .or_insert(distinct.len());
            if index == distinct.len() {
                charge.grow_for::<(Object, [u64; 4])>(0)?;
                distinct.push((object, 0));
            } else {
                figures.duplicate_bytes += object.size;
            }
            (figures.strings, figures.string_bytes) =
                (figures.strings + 1, figures.string_bytes + object.size);
            distinct[index].1 += 1;
            copies.push([object.address, index as u64])
        })?;
        let is_listed = |&(first, count): &(Object, u64)| {
            options.with_strings
                && count >= options.least_count.max(2)
                && count * first.size >= options.least_bytes
        };
        let holders = holders(session, live, &copies, |index| is_listed(&distinct[index]))?;
        let listed = distinct
            .iter()
            .enumerate()
            .filter(|(_, found)| is_listed(found));
        let describe = |(index, &(first, count)): (usize, &(Object, u64))| Duplicate {
            value: session
                .string(first.address, options.shown_length)
                .unwrap_or_default(),
            length: first.length,
            count,
            bytes: count * first.size,
            wasted_bytes: (count - 1) * first.size,
            address: hex(first.address),
            holder: holders.get(&index).map(|holder| holder.0.clone()),
            holder_count: holders.get(&index).map_or(0, |holder| holder.1),
        };
        let mut duplicates: Vec<Duplicate> = listed.map(describe).collect();
        duplicates.sort_by_key(|duplicate| Reverse(duplicate.wasted_bytes));
        Ok(Self {
            generations: options.with_generations.then_some(generations),
            duplicates: options.with_strings.then_some(duplicates),
        })
    }
}

/// For each listed string, the field that refers to its copies most often, and how often.
fn holders(
    session: &Session<'_>,
    live: Option<&Graph>,
    copies: &[[u64; 2]],
    is_listed: impl Fn(usize) -> bool,
) -> Result<FxHashMap<usize, (String, u64)>> {
    if !copies.iter().any(|copy| is_listed(copy[1] as usize)) {
        return Ok(FxHashMap::default());
    }
    // By string, holding type, and offset unless that is an array.
    let (mut counts, mut charge) = (
        FxHashMap::<(usize, u64, Option<u64>), u64>::default(),
        session.budget.charge(),
    );
    let mut is_live = filter(live);
    session.walk(|walker, _, object| {
        if !is_live(&object) {
            return Ok(());
        }
        walker.references(&object, |offset, target| {
            let copy = copies
                .binary_search_by_key(&target, |copy| copy[0])
                .ok()
                .map(|found| copies[found][1] as usize);
            let Some(index) = copy.filter(|&index| is_listed(index)) else {
                return Ok(());
            };
            let count = counts
                .entry((
                    index,
                    object.method_table,
                    (object.length == 0).then_some(offset),
                ))
                .or_default();
            *count += 1;
            if *count == 1 {
                charge.grow_for::<[u64; 8]>(0)
            } else {
                Ok(())
            }
        })
    })?;
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(key, count)| (key.0, Reverse(count), key));
    counts.dedup_by_key(|(key, _)| key.0);
    let (mut names, mut holders) = (FxHashMap::<_, String>::default(), FxHashMap::default());
    for ((index, method_table, offset), count) in counts {
        if let std::collections::hash_map::Entry::Vacant(unnamed) =
            names.entry((method_table, offset))
        {
            let fields = session.list(Fields(vec![method_table]))?.concat();
            let field = offset
                .map(|offset| format!(".{}", field_at(&fields, offset)))
                .unwrap_or_default();
            unnamed.insert(type_name::display(&session.name(method_table)?) + &field);
        }
        holders.insert(index, (names[&(method_table, offset)].clone(), count));
    }
    Ok(holders)
}

impl Report for DuplicateStrings {
    fn text(&self) -> String {
        let mut parts = Vec::new();
        if let Some(generations) = &self.generations {
            let numbers = [
                "Strings",
                "StringSize",
                "DupSize",
                "DupSize%",
                "HeapSize",
                "HeapSize%",
            ]
            .map(|name| (name, Align::Right));
            let mut table = Table::new(&[&[("Generation", Align::Left)], &numbers[..]].concat());
            for (&generation, it) in generations {
                let share = |whole: u64| {
                    format!(
                        "{:.0}%",
                        100.0 * it.duplicate_bytes as f64 / whole.max(1) as f64
                    )
                };
                let [strings, size, duplicate, heap] = [
                    it.strings,
                    it.string_bytes,
                    it.duplicate_bytes,
                    it.heap_bytes,
                ]
                .map(grouped);
                table.row(&[
                    generation_name(generation),
                    &strings,
                    &size,
                    &duplicate,
                    &share(it.string_bytes),
                    &heap,
                    &share(it.heap_bytes),
                ]);
            }
            parts.push(table.render());
        }
        if let Some(duplicates) = &self.duplicates {
            let mut table = super::table(&["Wasted", "Count"], &["Held mostly by", "String"]);
            for it in duplicates {
                let holder = it
                    .holder
                    .as_ref()
                    .map(|holder| format!("{holder} ({})", grouped(it.holder_count)));
                let more = if it.value.encode_utf16().count() < it.length as usize {
                    "..."
                } else {
                    ""
                };
                table.row(&[
                    &grouped(it.wasted_bytes),
                    &grouped(it.count),
                    &holder.unwrap_or_default(),
                    &format!("\"{}\"{more}", it.value),
                ]);
            }
            parts.push(match duplicates[..] {
                [] => "No string is duplicated past the thresholds. Lower them with -c and -s.\n"
                    .to_owned(),
                _ => table.render(),
            });
        }
        parts.join("\n")
    }
}
