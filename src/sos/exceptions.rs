//! `printexception`

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, reader::Instance, source::Source, table};
use crate::{
    dac::{model::Thread, protocol::MethodAt},
    error::{Error, Result},
    limits::{CLR_FRAMES, SHOWN_EXCEPTIONS, SHOWN_MESSAGE_UNITS},
    report::text::printable,
};

/// A stack trace's bytes begin with its count of frames, and then a thread.
const TRACE_HEADER_BYTES: u64 = 16;
/// An instruction pointer, a stack pointer, a MethodDesc and flags.
const FRAME_BYTES: u64 = 32;

impl<'a> Session<'a> {
    pub(super) fn last_exception(&'a self, thread: &Thread) -> Option<Instance<'a>> {
        self.instance(self.runtime().memory().u64(thread.last_exception_handle)?)
    }
}

/// Each frame's instruction pointer, stack pointer and MethodDesc, from where it was thrown outwards.
fn frames(exception: Instance<'_>) -> Result<Vec<[u64; 3]>> {
    let mut trace = exception.child("_stackTrace")?;
    // From .NET 9 on, the objects that keep its methods loaded follow it in an array.
    if trace
        .map(Instance::name)
        .transpose()?
        .is_some_and(|it| it == "System.Object[]")
    {
        let first = exception.elements_of("_stackTrace")?.next();
        trace = first.map(|it| it.instance()).transpose()?.flatten();
    }
    let Some(bytes) = trace.map(Instance::elements).transpose()? else {
        return Ok(Vec::new());
    };
    let (memory, start) = (exception.session.runtime().memory(), bytes.at(0).address);
    let room = bytes.length.saturating_sub(TRACE_HEADER_BYTES) / FRAME_BYTES;
    let frame = |index| memory.array::<24>(start + TRACE_HEADER_BYTES + index * FRAME_BYTES);
    let frames = (0..room.min(memory.u32(start).unwrap_or(0).into())).map_while(frame);
    Ok(frames.take(CLR_FRAMES).map(bytemuck::cast).collect())
}

/// The stack pointer and instruction pointer of each of those frames, with its method and line.
pub(super) fn sites(
    exception: Instance<'_>,
    source: &mut Source<'_>,
) -> Result<Vec<([u64; 2], Answer)>> {
    let (session, mut methods, mut sites) = (exception.session, FxHashMap::default(), Vec::new());
    for [code, stack_pointer, address] in frames(exception)? {
        if let Entry::Vacant(new) = methods.entry(address) {
            new.insert(session.method(MethodAt(address))?);
        }
        // The runtime has already moved each return address back into its call.
        sites.push((
            [stack_pointer, code],
            source.site(methods[&address].as_ref().ok_or("[unknown method]"), code)?,
        ));
    }
    Ok(sites)
}

/// The first few, and how many there are.
fn inner_ones(exception: Instance<'_>) -> Result<(Vec<Instance<'_>>, usize)> {
    if !exception.is("System.AggregateException")? {
        let inner = Vec::from_iter(exception.child("_innerException")?);
        let count = inner.len();
        return Ok((inner, count));
    }
    let all = || exception.elements_of("_innerExceptions");
    let first = (all()?.take(SHOWN_EXCEPTIONS)).filter_map(|it| it.instance().transpose());
    Ok((first.collect::<Result<_>>()?, all()?.count()))
}

fn describe(
    exception: Instance<'_>,
    (inner, inner_count): (&[Instance<'_>], usize),
    source: &mut Source<'_>,
) -> Result<Answer> {
    let (address, name) = (hex(exception.address()), exception.name()?);
    let message = exception.string("_message", SHOWN_MESSAGE_UNITS)?;
    let hresult = format!("{:08x}", exception.field("_HResult")?.bits()?);
    let inner = Vec::from_iter(inner.iter().map(|it| hex(it.address())));
    let (mut stack, mut rows) = (table(&["SP", "IP"], &["Function"]), Vec::new());
    for ([stack_pointer, code], site) in sites(exception, source)? {
        stack.row(&[&hex(stack_pointer), &hex(code), &site.text]);
        rows.push(site.json);
    }
    let text = format!(
        "Exception object: {address}\nException type:   {}\nMessage:          {}\nInnerException:   {}\n\
         HResult:          {hresult}\nStackTrace (generated):\n{}",
        printable(&name),
        printable(message.as_deref().unwrap_or("<none>")),
        if inner.is_empty() {
            "<none>".to_owned()
        } else if inner_count > inner.len() {
            let array = hex(exception.field("_innerExceptions")?.bits()?);
            format!(
                "{}, ... `da {array}` lists all {inner_count}.",
                inner.join(", ")
            )
        } else {
            inner.join(", ")
        },
        if rows.is_empty() {
            "<none: it was never thrown>\n".to_owned()
        } else {
            stack.render()
        },
    );
    let json = json!({ "address": address, "name": name, "message": message, "hresult": hresult, "inner": inner, "innerCount": inner_count, "frames": rows });
    Ok(Answer { json, text })
}

/// With no address, that of the chosen thread, or else of the first thread that has one.
fn chosen<'a>(session: &'a Session<'a>) -> Result<Instance<'a>> {
    let threads = &session.runtime().layout.threads;
    let mut threads = threads
        .get(session.chosen_thread())
        .into_iter()
        .chain(threads);
    threads
        .find_map(|it| session.last_exception(it))
        .ok_or_else(|| {
            Error::invalid_argument(
                "No thread has an exception. `dumpheap -type Exception` lists those on the heap.",
            )
        })
}

pub(super) fn run(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    // Inner exceptions and lines always show.
    arguments.flag("nested");
    arguments.flag("lines");
    let first = match arguments.optional_address()? {
        Some(address) => session.checked_instance(address)?,
        None => chosen(session)?,
    };
    let mut pending = vec![first.require("System.Exception", "an exception")?];
    let (mut seen, mut source) = (FxHashSet::from_iter([first.data]), Source::new(session));
    let (mut texts, mut rows) = (Vec::new(), Vec::<Value>::new());
    while rows.len() < SHOWN_EXCEPTIONS
        && let Some(exception) = pending.pop()
    {
        let (inner, count) = inner_ones(exception)?;
        let answer = describe(exception, (&inner, count), &mut source)?;
        pending.extend(inner.into_iter().rev().filter(|it| seen.insert(it.data)));
        texts.push(answer.text);
        rows.push(answer.json);
    }
    texts.extend(
        pending
            .last()
            .map(|it| format!("... and more. `pe {}` shows the next.\n", hex(it.address()))),
    );
    Ok(Answer {
        json: json!({ "exceptions": rows }),
        text: texts.join("\n"),
    })
}
