//! A heap graph or a survey from a frozen copy of a process, read while that process runs on.
//!
//! The runtime is suspended only for the fork. `docs/heap-capture.md` has the costs and the limits.

mod attach;
mod background_gc;
mod link;
mod patient;
pub(super) mod readiness;
mod room;

use std::{thread, time::Duration};

use agent::protocol::PROGRAM_PATH;

use self::room::Room;
pub(super) use self::{attach::Door, patient::Patient, room::what_fits};
use super::{
    Peer, block_on,
    heap::{HeapOptions, Inspector, Reading},
    require_room_for_sessions,
    tracking::Tracked,
};
use crate::{
    clr::{self, Runtime, Surveyor},
    context::{Context, Phase},
    dac::{Client, Helper, HelperProgram},
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::{self, Graph},
    image::{Image, Source, Window},
    work::Work,
};

const ATTEMPTS: usize = 6;
/// Doubles with each attempt, so that a long background collection can end.
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);

/// `inspect` sees the copy's memory beside the graph, before both are known to be sound.
/// `reading` becomes `Survey` once one is chosen.
pub(crate) fn take(
    options: &HeapOptions,
    (reading, inspect): (&mut Reading, Inspector<'_>),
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
    let mut graph = loop {
        match read_a_copy(
            (&patient, &door, &program),
            options,
            (reading, inspect),
            context,
        ) {
            Err(error) if error.kind() == ErrorKind::ProcessExited => {
                door.remove_socket();
                return Err(error);
            }
            // The guess that a graph would fit was wrong.
            Err(error)
                if error.kind() == ErrorKind::OverBudget && *reading == Reading::WhicheverFits =>
            {
                *reading = Reading::Survey;
                continue;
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
        context.warn(Warning::new(WarningKind::Retried, message));
    }
    match graph.origin.is_survey {
        // With the time that a collection waited.
        true => graph.origin.pause = context.status().pause,
        false => heap::check_node_limit(graph.node_count().into(), options.max_nodes)?,
    }
    Ok(graph)
}

fn read_a_copy(
    (patient, door, program): (&Patient, &Door<'_>, &HelperProgram),
    options: &HeapOptions,
    (reading, inspect): (&mut Reading, Inspector<'_>),
    context: &Context,
) -> Result<Graph> {
    let cancel = &context.cancel;
    if let Some(pid) = patient.peer.endpoint.pid
        && *reading != Reading::Graph
    {
        background_gc::outwait(pid, cancel)?;
    }
    let tracked = Tracked::before_capture(patient, context);
    let (link, view) = door.enter(context)?;
    let runtime = readiness::runtime_of(&view)?;
    require_room_for_sessions(&view, &patient.peer.endpoint)?;
    let mut room = Room::for_reading(*reading, options, &view)?;
    if room.is_for_survey {
        *reading = Reading::Survey;
    }
    let mut for_program = room.budget.charge();
    let (words, sealed) = match patient.is_this_process() {
        true => (program.command_line(&runtime, None), None),
        false => (
            HelperProgram::command_line_at(PROGRAM_PATH.as_ref(), &runtime),
            Some(program.sealed(&mut for_program)?),
        ),
    };
    let (allowance, hold) = room.allowance_and_hold();
    let require_no_collection = || match hold.is_zero() {
        true => Ok(()),
        false => background_gc::require_none(&view),
    };
    require_no_collection()?;
    let (frozen, budget) = (
        link.freeze((&words, sealed.as_ref()), allowance, hold)?,
        &room.budget,
    );
    let read = link.watch_during((&room.in_target, &|| room.require_margin(&view)), || {
        // From here on, the agent holds any that begins.
        require_no_collection()?;
        let work = Work { budget, cancel };
        let helper = Helper::greet(frozen.helper, program, options.timeout, work)?;
        let image = Image {
            source: Source::Copy(frozen.memory),
            runtime,
        };
        let origin = patient.origin(frozen.pause);
        let runtime = Runtime::new(image, Client::of(helper), origin, work)?;
        let mut words = Window::new(runtime.memory());
        let handles = tracked.iter().flat_map(Tracked::handles);
        let objects = handles.filter_map(|it| Some((it, words.u64(it).filter(|&at| at != 0)?)));
        let objects = Vec::from_iter(objects);
        drop(words);
        if room.is_for_survey {
            let surveyor = Surveyor {
                socket: frozen.surveyor,
                patience: options.timeout,
                cancel,
            };
            return clr::survey(
                &runtime,
                (&surveyor, objects),
                || link.release_collections(),
                (work, context),
            );
        }
        let graph = clr::live_graph(&runtime, budget, context)?;
        inspect(runtime, &graph)?;
        let nodes = graph.nodes_at(&objects);
        Ok((graph, nodes))
    });
    cancel.check()?;
    let (mut graph, nodes) = read.map_err(|error| match error.kind() {
        ErrorKind::InvalidFile | ErrorKind::NoHeap => {
            unsound("The runtime's own records could not be read.")
        }
        _ => error,
    })?;
    if let Some(tracked) = tracked {
        tracked.add_to(&mut graph, nodes, context)?;
    }
    Ok(graph)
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
