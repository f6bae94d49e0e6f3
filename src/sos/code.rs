//! Threads and what they run: `clrthreads`, `setthread`, `clrstack` and `dumpil`.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::{Answer, Arguments, Session, hex, il};
use crate::{
    dac::{
        model::Thread,
        protocol::{Frames, Il, Tokens},
    },
    error::{Error, ErrorKind, Result},
    limits::CLR_IL_BYTES,
    report::text::{Align, Table, printable},
};

/// What one instruction takes as a row and as a line. The shortest is one byte of IL.
const INSTRUCTION_BYTES: u64 = 800;

fn last_exception(session: &Session<'_>, thread: &Thread) -> Result<Option<String>> {
    let memory = session.runtime().memory();
    let method_table = memory
        .u64(thread.last_exception_handle)
        .and_then(|exception| memory.u64(exception));
    method_table
        .map(|method_table| session.name(method_table))
        .transpose()
}

pub(super) fn clrthreads(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    arguments.finish()?;
    let threads = &session.runtime().layout.threads;
    let numbers = ["DBG", "ID", "OSID", "ThreadOBJ", "State"].map(|name| (name, Align::Right));
    let mut table = Table::new(
        &[
            &numbers[..],
            &[("GC Mode", Align::Left), ("Exception", Align::Left)],
        ]
        .concat(),
    );
    let mut rows = Vec::new();
    for (index, thread) in threads.iter().enumerate() {
        let exception = last_exception(session, thread)?;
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
            &format!("{role}{}", exception.as_deref().unwrap_or("")),
        ]);
        rows.push(json!({
            "index": index, "id": thread.managed_id, "osId": thread.os_id, "state": thread.state,
            "finalizer": thread.is_finalizer, "exception": exception,
        }));
    }
    Ok(Answer {
        json: json!({ "threads": rows }),
        text: format!("ThreadCount: {}\n{}", threads.len(), table.render()),
    })
}

pub(super) fn setthread(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let index = arguments.positional(10)? as usize;
    arguments.finish()?;
    let unknown = || {
        Error::invalid_argument(format!(
            "There is no thread {index}. `clrthreads` lists them under DBG."
        ))
    };
    let thread = session
        .runtime()
        .layout
        .threads
        .get(index)
        .ok_or_else(unknown)?;
    session.dump.chosen_thread.store(index, Ordering::Relaxed);
    Ok(Answer {
        json: json!({ "index": index, "osId": thread.os_id }),
        text: format!("OS Thread Id: 0x{:x} ({index})\n", thread.os_id),
    })
}

pub(super) fn clrstack(session: &Session<'_>, mut arguments: Arguments) -> Result<Answer> {
    let (all, chosen) = (
        arguments.flag("all"),
        session.dump.chosen_thread.load(Ordering::Relaxed),
    );
    arguments.finish()?;
    let (mut text, mut stacks) = (String::new(), Vec::new());
    let threads = session.runtime().layout.threads.iter().enumerate();
    for (index, thread) in threads.filter(|&(index, thread)| {
        if all {
            thread.os_id != 0
        } else {
            index == chosen
        }
    }) {
        let mut table = Table::new(&[
            ("Child SP", Align::Right),
            ("IP", Align::Right),
            ("Call Site", Align::Left),
        ]);
        let mut frames = Vec::new();
        for frame in session.list(Frames(thread.os_id))? {
            let name = frame
                .method
                .as_ref()
                .map_or("[runtime frame]", |method| &method.name);
            table.row(&[&hex(frame.stack_pointer), &hex(frame.code), name]);
            let method = frame.method.as_ref().map(|method| hex(method.address));
            frames.push(json!({ "name": name, "methodDesc": method, "ip": hex(frame.code) }));
        }
        let role = if thread.is_finalizer {
            " (Finalizer)"
        } else {
            ""
        };
        text += &format!(
            "OS Thread Id: 0x{:x} ({index}){role}\n{}\n",
            thread.os_id,
            table.render()
        );
        stacks.push(json!({ "index": index, "osId": thread.os_id, "finalizer": thread.is_finalizer, "frames": frames }));
    }
    let json = json!({ "threads": stacks });
    Ok(Answer { json, text })
}

pub(super) fn dumpil(session: &Session<'_>, arguments: Arguments) -> Result<Answer> {
    let address = arguments.address()?;
    let Some((method, code)) = session.list(Il(address))?.pop() else {
        return Err(Error::invalid_argument(format!(
            "{} is not a MethodDesc. `dumpmt -md` lists them.",
            hex(address)
        )));
    };
    let code = code.ok_or_else(|| {
        Error::invalid_argument(format!(
            "{} has no IL in the dump: it is abstract, native or generated.",
            method.name
        ))
    })?;
    let code = code.map_err(|length| {
        let (name, most) = (&method.name, CLR_IL_BYTES);
        let message = format!(
            "{name} has {length} bytes of IL, and at most {most} are shown. Save its assembly with \
             `savemodule`, and open that in a disassembler."
        );
        Error::new(ErrorKind::TooLarge, message)
    })?;
    let mut charge = session.budget.charge();
    charge.grow(code.len() as u64 * INSTRUCTION_BYTES)?;
    let instructions = il::disassemble(&code);
    let tokens = instructions
        .iter()
        .filter_map(|instruction| instruction.token)
        .collect();
    let mut names = session.list(Tokens(method.module, tokens))?.into_iter();
    let (mut text, mut rows) = (printable(&method.name) + "\n", Vec::new());
    for instruction in instructions {
        let operand = instruction
            .token
            .and_then(|_| names.next().flatten())
            .unwrap_or(instruction.operand);
        let line = format!(
            "IL_{:04x}: {} {operand}",
            instruction.offset, instruction.name
        );
        text += &(printable(line.trim_end()) + "\n");
        rows.push(
            json!({ "offset": instruction.offset, "opcode": instruction.name, "operand": operand }),
        );
    }
    let json = json!({ "method": method.name, "instructions": Value::from(rows) });
    Ok(Answer { json, text })
}
