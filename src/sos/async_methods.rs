//! `dumpasync`: the async methods that have not ended, each below the one that it awaits.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{
    Answer, Arguments, Session, hex,
    objects::{CHARACTER_BYTES, ELEMENT_BYTES},
    reader::Instance,
    table,
};
use crate::{
    analysis::verdict::Awaits,
    budget::Charge,
    dac::model::Storage,
    error::Result,
    limits::CLR_FRAMES,
    profile::source::source_name,
    report::text::{grouped, printable},
};

/// In a task's flags: it ran to completion, was cancelled or faulted.
const HAS_ENDED: i64 = 0x160_0000;
/// The fields by which a continuation leads, in a few steps, to the method that it resumes.
const WAYS_ON: [&str; 4] = [
    "m_continuationObject",
    "m_action",
    "_continuation",
    "_target",
];
const MOST_WRAPPERS: usize = 6;
/// What one takes that is only counted.
const COUNTED_BYTES: u64 = 100;

struct Waiting<'a> {
    task: Instance<'a>,
    /// `None` if its type is not loaded.
    machine: Option<Instance<'a>>,
}

impl Waiting<'_> {
    fn name(&self) -> Result<String> {
        self.machine.unwrap_or(self.task).name()
    }

    /// The number of the await, from 0. It is -1 while it runs. F# names it otherwise.
    fn state(&self) -> Result<Option<i64>> {
        let slot = self
            .machine
            .map(|it| it.optional("<>1__state"))
            .transpose()?;
        slot.flatten().map(|it| it.integer()).transpose()
    }

    fn describe(&self, state: Option<i64>, for_fields: Option<&mut Charge>) -> Result<Answer> {
        let (address, name) = (hex(self.task.address()), self.name()?);
        let (method_table, number) = (
            hex(self.task.method_table),
            state.map_or("?".to_owned(), |it| it.to_string()),
        );
        let mut text = format!(
            "  {address} {method_table} ({number}) {}\n",
            printable(&name)
        );
        let mut json = json!({ "address": address, "name": name, "state": state });
        if let Some((charge, machine)) = for_fields.zip(self.machine) {
            let fields = machine
                .session
                .fields(machine.method_table, Some(machine), 0)?;
            charge.grow(CHARACTER_BYTES * fields.text.len() as u64)?;
            (json["fields"], text) = (fields.json, text + &fields.text);
        }
        Ok(Answer { json, text })
    }

    /// The compiler keeps an awaiter in a field while it waits, and clears that afterwards.
    fn awaited(&self) -> Result<Option<Instance<'_>>> {
        let Some(machine) = self.machine else {
            return Ok(None);
        };
        let fields = machine.session.fields_of(machine.method_table)?;
        for field in fields
            .iter()
            .filter(|it| it.storage == Storage::Instance && it.name.starts_with("<>u__"))
        {
            let awaiter = machine.slot_of(field).instance()?;
            let task = awaiter
                .map(|it| it.optional("m_task"))
                .transpose()?
                .flatten();
            if let Some(task) = task.map(|it| it.instance()).transpose()?.flatten() {
                return Ok(Some(task));
            }
        }
        Ok(None)
    }
}

fn is_box(name: &str) -> bool {
    name.starts_with("System.Runtime.CompilerServices.AsyncTaskMethodBuilder")
        && (name.contains("+AsyncStateMachineBox<")
            || name.contains("+DebugFinalizableAsyncStateMachineBox<"))
        && name.ends_with('>')
}

/// The method that resumes when `task` ends, unless several do.
fn resumed(task: Instance<'_>, waiting: &FxHashMap<u64, usize>) -> Result<Option<usize>> {
    let mut link = task;
    for _ in 0..MOST_WRAPPERS {
        let slot = WAYS_ON
            .iter()
            .find_map(|name| link.optional(name).transpose());
        let Some(next) = slot
            .transpose()?
            .map(|it| it.instance())
            .transpose()?
            .flatten()
        else {
            break;
        };
        if let Some(&found) = waiting.get(&next.data) {
            return Ok(Some(found));
        }
        link = next;
    }
    Ok(None)
}

/// `each_bytes` is what one will take on its way out.
fn waiting<'a>(session: &'a Session<'a>, each_bytes: u64) -> Result<(Vec<Waiting<'a>>, Charge)> {
    let (mut all, mut charge) = (Vec::new(), session.budget.charge());
    session.each_instance(is_box, |task| {
        if task.integer("m_stateFlags")? & HAS_ENDED == 0 {
            charge.grow(each_bytes)?;
            let machine = task.child("StateMachine")?;
            all.push(Waiting { task, machine });
        }
        Ok(())
    })?;
    Ok((all, charge))
}

pub(super) fn run(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let [only_totals, coalesces, has_fields] =
        ["stats", "coalesce", "fields"].map(|it| arguments.flag(it));
    let part = arguments.text("type")?.unwrap_or_default();
    let (address, method_table) = (
        arguments.address_of("address")?,
        arguments.address_of("methodtable")?,
    );
    arguments.finish()?;
    let is_wanted = |it: &Waiting<'_>| {
        let is_it = address.is_none_or(|address| address == it.task.address())
            && method_table.is_none_or(|method_table| method_table == it.task.method_table);
        Ok(is_it && (part.is_empty() || it.name()?.contains(&part)))
    };
    let each_bytes = if only_totals {
        COUNTED_BYTES
    } else {
        2 * ELEMENT_BYTES
    };
    let (all, mut charge) = waiting(session, each_bytes)?;
    match only_totals {
        true => Ok(totals(&counts(&all, is_wanted)?)),
        false => stacks(
            &all,
            is_wanted,
            coalesces,
            has_fields.then_some(&mut charge),
        ),
    }
}

/// Of those that `counts_in` accepts by their addresses, with the table of all their totals.
pub(super) fn most_numerous(
    session: &Session<'_>,
    counts_in: impl Fn(u64) -> bool,
) -> Result<(Option<Awaits>, String)> {
    let (all, _charge) = waiting(session, COUNTED_BYTES)?;
    let rows = counts(&all, |it| Ok(counts_in(it.task.address())))?;
    let most = rows.last().map(|(count, name, _)| Awaits {
        method: method_of(name),
        count: *count,
    });
    Ok((most, totals(&rows).text))
}

fn method_of(machine: &str) -> String {
    // Type arguments follow the machine's own name.
    let own = machine
        .find(">d")
        .and_then(|at| Some(at + machine[at..].find('<')?));
    source_name(&format!(
        "{}::MoveNext",
        &machine[..own.unwrap_or(machine.len())]
    ))
}

/// Each state machine's count, name and box's MethodTable, the most numerous last.
fn counts(
    all: &[Waiting<'_>],
    is_wanted: impl Fn(&Waiting<'_>) -> Result<bool>,
) -> Result<Vec<(u64, String, u64)>> {
    let mut counts = BTreeMap::<u64, (u64, &Waiting<'_>)>::new();
    for it in all {
        counts.entry(it.task.method_table).or_insert((0, it)).0 += u64::from(is_wanted(it)?);
    }
    let mut rows = Vec::new();
    for (method_table, (count, one)) in counts.into_iter().filter(|it| it.1.0 > 0) {
        rows.push((count, one.name()?, method_table));
    }
    rows.sort_unstable();
    Ok(rows)
}

fn totals(rows: &[(u64, String, u64)]) -> Answer {
    let mut text = table(&["MT", "Count"], &["Type"]);
    rows.iter().for_each(|(count, name, method_table)| {
        text.row(&[&hex(*method_table), &grouped(*count), name])
    });
    let total: u64 = rows.iter().map(|it| it.0).sum();
    let row = |(count, name, method_table): &(u64, String, u64)| json!({ "methodTable": hex(*method_table), "name": name, "count": count });
    Answer {
        text: format!("{}Total {} async methods\n", text.render(), grouped(total)),
        json: json!({ "count": total, "types": rows.iter().rev().map(row).collect::<Value>() }),
    }
}

/// Those that have a wanted method. Fields are shown if there is a charge for them.
fn stacks(
    all: &[Waiting<'_>],
    is_wanted: impl Fn(&Waiting<'_>) -> Result<bool>,
    coalesces: bool,
    mut for_fields: Option<&mut Charge>,
) -> Result<Answer> {
    let by_address = FxHashMap::from_iter(
        all.iter()
            .enumerate()
            .map(|(index, it)| (it.task.data, index)),
    );
    let callers =
        (all.iter().map(|it| resumed(it.task, &by_address))).collect::<Result<Vec<_>>>()?;
    let are_callers = FxHashSet::from_iter(callers.iter().flatten().copied());
    // Methods that await each other in a ring have no innermost one, so any that is left begins a stack too.
    let innermost = (0..all.len()).filter(|it| !are_callers.contains(it));
    let (mut is_shown, mut found) = (vec![false; all.len()], Vec::<(u64, String, Value)>::new());
    let mut alike = FxHashMap::<_, usize>::default();
    for first in innermost.chain(0..all.len()) {
        let way = std::iter::successors(Some(first), |&it| callers[it]).take(CLR_FRAMES);
        let way = way.take_while(|&it| !std::mem::replace(&mut is_shown[it], true));
        let (mut frames, mut is_listed) = (Vec::new(), false);
        for waiting in way.map(|it| &all[it]) {
            waiting.task.session.context.cancel.check()?;
            is_listed |= is_wanted(waiting)?;
            frames.push((waiting, waiting.state()?));
        }
        if !is_listed {
            continue;
        }
        if coalesces {
            let key = Vec::from_iter(frames.iter().map(|it| (it.0.task.method_table, it.1)));
            let at = *alike.entry(key).or_insert(found.len());
            if let Some(same) = found.get_mut(at) {
                same.0 += 1;
                continue;
            }
        }
        let awaited = all[first]
            .awaited()?
            .map(|it| it.name().map(|name| (hex(it.address()), name)))
            .transpose()?;
        let mut text = String::from_iter(
            awaited
                .iter()
                .map(|(address, name)| format!("<< Awaiting: {address} {} >>\n", printable(name))),
        );
        let mut rows = Vec::new();
        for (waiting, state) in frames {
            let frame = waiting.describe(state, for_fields.as_deref_mut())?;
            text += &frame.text;
            rows.push(frame.json);
        }
        let awaited = awaited.map(|(address, name)| json!({ "address": address, "name": name }));
        found.push((1, text, json!({ "awaiting": awaited, "frames": rows })));
    }
    // The most numerous last, where a terminal leaves it in view.
    found.sort_by_key(|it| it.0);
    let (mut text, mut rows) = (String::new(), Vec::new());
    for (number, (count, lines, mut row)) in (1..).zip(found) {
        let times = if count > 1 {
            format!(", {} times", grouped(count))
        } else {
            String::new()
        };
        text += &format!("STACK {number}{times}\n{lines}\n");
        row["count"] = count.into();
        rows.push(row);
    }
    rows.reverse();
    text += if rows.is_empty() {
        "No async method is waiting.\n"
    } else {
        ""
    };
    Ok(Answer {
        json: json!({ "stacks": rows }),
        text,
    })
}
