//! `dumpheap` and `dumpgen`.

use std::fmt::Write;

use serde_json::json;

use super::{
    Answer, Arguments, Session,
    generations::GENERATIONS,
    hex,
    statistics::{Statistics, StringTotals},
};
use crate::{
    analysis::Total,
    dac::model::Generation,
    error::{Error, Result},
    report::text::grouped,
};

/// What a listed object costs, in all the copies on its way out.
const TEXT_ROW_BYTES: u64 = 150;
const JSON_ROW_BYTES: u64 = 1200;

pub(super) fn run(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let only_totals = arguments.flag("stat");
    list(session, arguments, None, only_totals)
}

/// As in SOS, it lists objects only for one MethodTable.
pub(super) fn dumpgen(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let found = GENERATIONS.iter().find(|it| arguments.keyword(it.0));
    let missing =
        || Error::invalid_argument("Name a generation: gen0, gen1, gen2, loh, poh or foh.");
    let only_totals = !arguments.has("mt");
    list(
        session,
        arguments,
        Some(found.ok_or_else(missing)?.1),
        only_totals,
    )
}

fn list(
    session: &Session<'_>,
    mut arguments: Arguments,
    generation: Option<Generation>,
    only_totals: bool,
) -> Result<Answer> {
    let [short, live, dead] = ["short", "live", "dead"].map(|flag| arguments.flag(flag));
    let mut strings = arguments
        .flag("strings")
        .then(|| StringTotals::new(session));
    let sizes =
        arguments.number("min")?.unwrap_or(0)..=arguments.number("max")?.unwrap_or(u64::MAX);
    let (method_table, name_part) = (arguments.address_of("mt")?, arguments.text("type")?);
    arguments.finish()?;
    if live && dead {
        return Err(Error::invalid_argument("Give -live or -dead, not both."));
    }
    method_table
        .map(|method_table| session.type_info(method_table))
        .transpose()?;
    let graph = (live || dead).then(|| session.graph()).transpose()?;
    let mut live_addresses = graph.map(|graph| graph.addresses.iter().peekable());
    let free_type = session.runtime().layout.free_type;

    // By the walker's index of a type: whether it is wanted, and its total.
    let mut totals = Vec::<Option<(bool, Total)>>::new();
    let (mut listing, mut rows, mut charge) = (String::new(), Vec::new(), session.budget.charge());
    let walker = session.walk(|walker, segment, object| {
        if let Some(addresses) = &mut live_addresses {
            let is_live = addresses.next_if_eq(&object.address).is_some();
            if is_live != live || object.method_table == free_type {
                return Ok(());
            }
        }
        if totals.len() <= object.type_index as usize {
            totals.resize(object.type_index as usize + 1, None);
        }
        let (is_wanted, total) = match &mut totals[object.type_index as usize] {
            Some(known) => known,
            unknown => {
                let has_name = name_part.as_ref().map(|part| {
                    session
                        .name(object.method_table)
                        .map(|it| it.contains(part))
                });
                let is_wanted = has_name.transpose()?.unwrap_or(true)
                    && method_table.is_none_or(|method_table| method_table == object.method_table);
                unknown.insert((is_wanted, Total::default()))
            }
        };
        if !*is_wanted
            || !sizes.contains(&object.size)
            || generation.is_some_and(|it| it != segment.generation)
        {
            return Ok(());
        }
        if let Some(strings) = &mut strings {
            return strings.add(&object, walker);
        }
        *total += Total {
            count: 1,
            bytes: object.size,
        };
        if only_totals {
            return Ok(());
        }
        let (address, method_table) = (hex(object.address), hex(object.method_table));
        charge.grow(if session.wants_json {
            JSON_ROW_BYTES
        } else {
            TEXT_ROW_BYTES
        })?;
        if session.wants_json {
            rows.push(
                json!({ "address": address, "methodTable": method_table, "size": object.size }),
            );
        } else if short {
            let _ = writeln!(listing, "{address}");
        } else {
            let note = if object.method_table == free_type {
                " Free"
            } else {
                ""
            };
            let _ = writeln!(
                listing,
                "{address} {method_table} {:>14}{note}",
                grouped(object.size)
            );
        }
        Ok(())
    })?;
    if let Some(strings) = strings {
        return Ok(strings.answer());
    }
    let totals = walker
        .method_tables
        .iter()
        .zip(totals)
        .filter_map(|(&method_table, found)| Some((method_table, found?.1)));
    let mut answer = Statistics(totals.filter(|row| row.1.count > 0).collect()).answer(session)?;
    if !only_totals {
        answer.json["instances"] = rows.into();
        let heading = format!("{:>16} {:>16} {:>14}", "Address", "MT", "Size");
        answer.text = if short {
            listing
        } else {
            format!("{heading}\n{listing}\n{}", answer.text)
        };
    }
    Ok(answer)
}
