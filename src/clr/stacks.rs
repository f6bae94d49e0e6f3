//! What the threads' stacks point to.

use super::{Runtime, thread_roots};
use crate::{
    column::Column,
    dac::{model::Thread, protocol::StackRoots},
    error::{Result, Warning, WarningKind},
    image::{Source, Window, arch::ARCH},
    work::Work,
};

/// Registers are saved a little below the record of where a thread left managed code, and a leaf
/// function may use a little below its stack pointer.
const MARGIN_BYTES: u64 = 256;
/// Without a thread's registers, an older DAC misses some of its references.
const FIRST_EXACT_IN_A_COPY: u32 = 8;
/// In a thread's state: a suspension has replaced one of its return addresses, and it then stopped
/// elsewhere. The DAC's walk ends there without a word.
const TS_HIJACKED: u32 = 0x80;
const NAMED_THREADS: usize = 5;

pub(super) struct Stacks {
    /// Into the heap, the highest first. Any may be to a field or an element.
    pub pointers: Column<u64>,
    pub warning: Option<Warning>,
}

pub(super) fn read(runtime: &Runtime, work: Work<'_>) -> Result<Stacks> {
    let major = runtime.image.runtime.major_version();
    let scans_all =
        matches!(runtime.image.source, Source::Copy(_)) && major < FIRST_EXACT_IN_A_COPY;
    let (mut pointers, mut unlisted) = (Column::new(work.budget), Vec::new());
    for thread in runtime.layout.threads.iter().filter(|it| it.os_id != 0) {
        // The DAC of .NET 10 crashes on a thread that is looking for an exception's handler.
        let listed = runtime.try_ask(StackRoots(thread.os_id), work, |it| pointers.push(it))?;
        let is_unlisted = listed.is_err() || thread.state & TS_HIJACKED != 0;
        if is_unlisted {
            unlisted.push(thread.os_id.to_string());
        }
        if is_unlisted || scans_all {
            scan(runtime, thread, &mut pointers, work)?;
        }
    }
    (thread_roots::protected(runtime).into_iter()).try_for_each(|it| pointers.push(it))?;
    pointers.sort_unstable_by(|one, other| other.cmp(one));
    let why = match unlisted.len() {
        _ if scans_all => Some(format!(
            "A snapshot of .NET {major} has no list of references"
        )),
        0 => None,
        count => Some(format!(
            "The runtime could not list the references of thread {}{}, as while an exception is thrown or a return address is hijacked",
            unlisted[..count.min(NAMED_THREADS)].join(", "),
            if count > NAMED_THREADS {
                " and more"
            } else {
                ""
            }
        )),
    };
    let warning = why.map(|why| {
        let message = format!(
            "{why}. Each word on such a stack was taken for one, so an object that only a stack \
             holds may be garbage."
        );
        Warning::new(WarningKind::ScannedStacks, message)
    });
    Ok(Stacks { pointers, warning })
}

/// Takes each word that points into the heap for a reference.
fn scan(runtime: &Runtime, thread: &Thread, found: &mut Column<u64>, work: Work<'_>) -> Result<()> {
    let (limit, base) = thread.stack;
    let (top, registers) = match &runtime.image.source {
        Source::Copy(_) => (Some(thread.last_frame), None),
        Source::Dump(core) => {
            let registers = core.registers(thread.os_id);
            (registers.map(|all| all[ARCH.stack_pointer]), registers)
        }
    };
    let start = match top.filter(|top| (limit..base).contains(top)) {
        Some(top) => top.saturating_sub(MARGIN_BYTES),
        // A suspended thread that has not left managed code has never been in it.
        None if matches!(runtime.image.source, Source::Copy(_)) => base,
        // It runs a signal handler, on another stack.
        None => limit,
    };
    let mut add = |word: u64| match runtime.segment_of(word) {
        Some(_) => found.push(word),
        None => Ok(()),
    };
    registers.into_iter().flatten().try_for_each(&mut add)?;
    let (mut window, mut slot) = (Window::new(runtime.memory()), start & !7);
    while slot < base {
        work.cancel.check_at((slot / 8) as usize)?;
        let next = slot.saturating_add(8);
        slot = match window.u64(slot) {
            Some(word) => add(word).map(|()| next)?,
            None => (runtime.memory().end_of_gap(slot) & !7).max(next),
        };
    }
    Ok(())
}
