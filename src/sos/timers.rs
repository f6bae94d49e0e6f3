//! `timerinfo`

use std::collections::{BTreeMap, hash_map::Entry};

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{
    Answer, Arguments, Session, delegates, hex, objects::ELEMENT_BYTES, reader::Instance, table,
};
use crate::{error::Result, report::text::grouped};

const INFINITE: u64 = 0xFFFF_FFFF;

/// Like timers are one row, since a leak has thousands.
pub(super) fn run(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let (mut alike, mut charge) = (BTreeMap::new(), session.budget.charge());
    let mut methods = FxHashMap::default();
    session.each_instance(
        |name| name == "System.Threading.TimerQueueTimer",
        |timer| {
            // One that has fired for the last time, or was stopped, is due never.
            let (due, period) = (
                timer.field("_dueTime")?.bits()?,
                timer.field("_period")?.bits()?,
            );
            let Some(callback) = timer.child("_timerCallback")?.filter(|_| due != INFINITE) else {
                return Ok(());
            };
            let code = (
                callback.integer("_methodPtr")?,
                callback.integer("_methodPtrAux")?,
            );
            if let Entry::Vacant(new) = methods.entry(code) {
                new.insert(delegates::callee(callback)?.1.map(|it| it.name));
            }
            let state = timer.child("_state")?.map(Instance::name).transpose()?;
            let period = Some(period).filter(|&it| it != INFINITE && it != 0);
            let (count, _) = alike
                .entry((methods[&code].clone(), state, due, period))
                .or_insert((0, timer.address()));
            *count += 1;
            charge.grow(if *count == 1 { 2 * ELEMENT_BYTES } else { 0 })
        },
    )?;
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_key(|it| it.1.0);
    let (mut text, mut rows) = (
        table(
            &["Count", "Example", "Due ms", "Every ms"],
            &["Callback", "State"],
        ),
        Vec::new(),
    );
    for ((callback, state, due, period), (count, address)) in &alike {
        text.row(&[
            &grouped(*count),
            &hex(*address),
            &grouped(*due),
            &period.map(grouped).unwrap_or_default(),
            callback.as_deref().unwrap_or("<unknown>"),
            state.as_deref().unwrap_or_default(),
        ]);
        rows.push(json!({ "count": count, "address": hex(*address), "dueMs": due, "periodMs": period, "callback": callback, "state": state }));
    }
    rows.reverse();
    let total: u64 = alike.iter().map(|it| it.1.0).sum();
    Ok(Answer {
        text: format!("{}Total {} timers\n", text.render(), grouped(total)),
        json: json!({ "count": total, "timers": rows }),
    })
}
