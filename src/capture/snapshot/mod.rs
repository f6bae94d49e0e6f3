//! A heap graph from a frozen copy of a process, read while that process runs on.
//!
//! The runtime is suspended only for the fork. `docs/snapshots.md` has the costs and the limits.

mod attach;
mod link;
mod patient;
pub(super) mod readiness;

use std::{thread, time::Duration};

use agent::protocol::PROGRAM_PATH;

use self::attach::Door;
pub(super) use self::patient::Patient;
use super::{
    Peer, block_on,
    heap::{HeapOptions, Inspector},
    require_room_for_sessions,
};
use crate::{
    budget::Budget,
    clr::{self, Runtime},
    context::{Context, Phase},
    dac::{Client, Helper, HelperProgram},
    error::{Error, ErrorKind, Result, Warning},
    heap::{self, Graph},
    image::{Image, Source},
    os::{memory, process::View},
    work::Work,
};

const ATTEMPTS: usize = 6;
/// Doubles with each attempt, so that a long background collection can end.
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);

/// `inspect` sees the copy's memory beside the graph, before both are known to be sound.
pub(crate) fn take(
    options: &HeapOptions,
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<Graph> {
    context.enter(Phase::Connecting);
    let peer = Peer {
        endpoint: options.target.locate()?,
        timeout: options.timeout,
    };
    let introduction = async {
        peer.introduce(context).await?;
        Patient::ask(peer).await
    };
    let patient = block_on(context.cancel.unless_raised(introduction))?;
    readiness::check(&patient)?;
    let (door, program) = (
        Door::of(&patient)?,
        HelperProgram::find().map_err(unavailable)?,
    );
    let mut faults = Vec::new();
    let graph = loop {
        match read_a_copy((&patient, &door, &program), options, inspect, context) {
            Err(error) if error.kind() == ErrorKind::ProcessExited => {
                door.remove_socket();
                return Err(error);
            }
            Err(error) if error.kind() == ErrorKind::Inconsistent => faults.push(error.to_string()),
            read => break read?,
        }
        if faults.len() == ATTEMPTS {
            faults.dedup();
            return Err(unsound(&format!(
                "None of {ATTEMPTS} copies of the process was sound. {} Try again, or use the mode Walk.",
                faults.join(" ")
            )));
        }
        thread::sleep(FIRST_RETRY_DELAY * (1 << (faults.len() - 1)));
    };
    if let [first, ..] = &faults[..] {
        let copies = faults.len() + 1;
        let message =
            format!("The process was copied {copies} times. The first was unsound: {first}");
        context.warn(Warning::new("retried", message));
    }
    heap::check_node_limit(graph.node_count().into(), options.max_nodes)?;
    Ok(graph)
}

fn read_a_copy(
    (patient, door, program): (&Patient, &Door<'_>, &HelperProgram),
    options: &HeapOptions,
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<Graph> {
    let cancel = &context.cancel;
    let (link, view) = door.enter(cancel)?;
    let runtime = readiness::runtime_of(&view)?;
    require_room_for_sessions(&view, &patient.peer.endpoint)?;
    let (budget, in_target) = budgets(options, &view);
    let (mut reserve, mut for_program) = (in_target.charge(), budget.charge());
    reserve.grow(readiness::reserve(&view))?;
    let (words, sealed) = match patient.is_this_process() {
        true => (program.command_line(&runtime, None), None),
        false => (
            HelperProgram::command_line_at(PROGRAM_PATH.as_ref(), &runtime),
            Some(program.sealed(&mut for_program)?),
        ),
    };
    reserve.shrink(readiness::HELPER_BYTES);
    let allowance = in_target.limit() - in_target.used();
    let frozen = link.freeze((&words, sealed.as_ref()), allowance, context)?;
    let read = link.watch_during(&in_target, || {
        let work = Work {
            budget: &budget,
            cancel,
        };
        let helper = Helper::greet(frozen.helper, program, options.timeout, work)?;
        let image = Image {
            source: Source::Copy(frozen.memory),
            runtime,
        };
        let origin = patient.origin(frozen.pause);
        let runtime = Runtime::new(image, Client::of(helper), origin, work)?;
        let graph = clr::live_graph(&runtime, &budget, context)?;
        inspect(runtime, &graph)?;
        Ok(graph)
    });
    cancel.check()?;
    read.map_err(|error| match error.kind() {
        ErrorKind::InvalidFile | ErrorKind::NoHeap => {
            unsound("The runtime's own records could not be read.")
        }
        _ => error,
    })
}

/// For the graph, and for what the copy and its helper take in the target. They are one unless the
/// two processes are under different limits.
fn budgets(options: &HeapOptions, target: &View) -> (Budget, Budget) {
    // A container may kill all of its processes together, so no budget reaches past its limit.
    let within =
        |headroom: u64| Budget::new(options.budget_bytes.unwrap_or(headroom / 2).min(headroom));
    let own = std::process::id();
    let (ours, theirs) = (memory::headroom(own), memory::headroom(target));
    if memory::container(own).map(|it| it.limit) != memory::container(target).map(|it| it.limit) {
        return (within(ours), within(theirs));
    }
    let both = within(ours.min(theirs));
    (both.clone(), both)
}

fn unsound(why: &str) -> Error {
    Error::new(ErrorKind::Inconsistent, why)
}

fn unavailable(why: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("A snapshot cannot be taken: {why}"),
    )
}
