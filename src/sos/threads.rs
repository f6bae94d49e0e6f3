//! `clrthreads` and `setthread`.

use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use serde_json::json;

use super::{Answer, Arguments, Session, hex, reader::Instance, table, values::PREVIEW_UNITS};
use crate::{
    dac::model::Thread,
    error::{ErrorKind, Result},
};

/// By the address of the runtime's own Thread. Threads are still listed where the heap cannot be read.
fn names(session: &Session<'_>) -> Result<FxHashMap<u64, String>> {
    let mut names = FxHashMap::default();
    let read = session.each_instance(
        |name| name == "System.Threading.Thread",
        |thread| {
            let own = thread.field("_DONT_USE_InternalThread")?.bits()?;
            names.extend(thread.string("_name", PREVIEW_UNITS)?.map(|it| (own, it)));
            Ok(())
        },
    );
    match read {
        Err(error) if error.kind() == ErrorKind::Cancelled => Err(error),
        _ => Ok(names),
    }
}

/// Each thread's index, with its name if it has one.
pub(super) fn labels(session: &Session<'_>) -> Result<Vec<String>> {
    let (names, threads) = (names(session)?, &session.runtime().layout.threads);
    let label = |(index, thread): (usize, &Thread)| match names.get(&thread.address) {
        Some(name) => format!("{index} \"{name}\""),
        None => index.to_string(),
    };
    Ok(threads.iter().enumerate().map(label).collect())
}

pub(super) fn clrthreads(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let threads = &session.runtime().layout.threads;
    let names = names(session)?;
    let mut table = table(
        &["DBG", "ID", "OSID", "ThreadOBJ", "State"],
        &["GC Mode", "Name", "Exception"],
    );
    let mut rows = Vec::new();
    for (index, thread) in threads.iter().enumerate() {
        let exception = session
            .last_exception(thread)
            .map(Instance::name)
            .transpose()?;
        let role = if thread.is_finalizer {
            "(Finalizer) "
        } else {
            ""
        };
        table.row(&[
            &index.to_string(),
            &thread.managed_id.to_string(),
            &format!("{:x}", thread.os_id),
            &hex(thread.address),
            &format!("{:x}", thread.state),
            if thread.is_cooperative {
                "Cooperative"
            } else {
                "Preemptive"
            },
            names.get(&thread.address).map_or("", String::as_str),
            &format!("{role}{}", exception.as_deref().unwrap_or("")),
        ]);
        rows.push(json!({
            "index": index, "id": thread.managed_id, "osId": thread.os_id, "state": thread.state,
            "finalizer": thread.is_finalizer, "exception": exception, "name": names.get(&thread.address),
        }));
    }
    Ok(Answer {
        json: json!({ "threads": rows }),
        text: format!("ThreadCount: {}\n{}", threads.len(), table.render()),
    })
}

pub(super) fn setthread(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    if arguments.is_empty() {
        return clrthreads(session, arguments);
    }
    let index = arguments.positional(10)? as usize;
    arguments.finish()?;
    let thread = session.thread_at(index)?;
    session.dump.chosen_thread.store(index, Ordering::Relaxed);
    Ok(Answer {
        json: json!({ "index": index, "osId": thread.os_id }),
        text: format!("OS Thread Id: 0x{:x} ({index})\n", thread.os_id),
    })
}
