//! A heap graph from a frozen copy of this process, read while the process runs on.
//!
//! The runtime is suspended only for the fork. `docs/snapshots.md` has the costs and the limits.

mod growth;
mod host;

use std::{
    thread,
    time::{Duration, Instant},
};

use agent::{
    FrozenCopy, Plan,
    profiler::{self, Refusal},
};
use parking_lot::Mutex;

use self::{growth::Growth, host::Host};
use super::{
    heap::{HeapOptions, Inspector},
    readiness,
};
use crate::{
    budget::Budget,
    clr::{self, Runtime},
    context::{Context, Phase},
    dac::{Client, Helper},
    error::{Error, ErrorKind, Result, Warning},
    heap::{self, Graph},
    image::{Image, Source},
    os::memory,
    work::Work,
};

const ATTEMPTS: usize = 6;
/// Doubles with each attempt, so that a long background collection can end.
const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);
const SUSPEND_RETRY_DELAY: Duration = Duration::from_micros(200);
const TURN_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// One at a time: two copies would double the cost, and suspensions must not overlap.
static TURN: Mutex<()> = Mutex::new(());

/// `inspect` sees the copy's memory beside the graph, before both are known to be sound.
pub(crate) fn take(
    options: &HeapOptions,
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<Graph> {
    context.enter(Phase::Connecting);
    let _turn = loop {
        context.cancel.check()?;
        if let Some(turn) = TURN.try_lock_for(TURN_POLL_INTERVAL) {
            break turn;
        }
    };
    let host = Host::examine(options, context)?;
    let mut faults = Vec::new();
    let graph = loop {
        match read_a_copy(&host, options, inspect, context) {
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
    host: &Host,
    options: &HeapOptions,
    inspect: Inspector<'_>,
    context: &Context,
) -> Result<Graph> {
    let cancel = &context.cancel;
    cancel.check()?;
    let pid = std::process::id();
    // A container may kill all of its processes together, so no budget reaches past its limit.
    let limit = (options.budget_bytes).unwrap_or_else(|| memory::default_budget(None));
    let budget = Budget::new(limit.min(memory::headroom(pid)));
    let mut reserve = budget.charge();
    reserve.grow(readiness::reserve(pid))?;

    let plan = Plan::new(host.helper.command_line(&host.runtime, None))
        .map_err(|error| unavailable(format_args!("no socket can be made: {error}.")))?;
    let unloads = profiler::unloads();
    let (copy, pause) = freeze(&plan, options.timeout, context)?;
    let (socket, origin) = (plan.into_socket(), host.origin(pause));

    let read = Growth::watch_during(&copy, &budget, || {
        let budget = &budget;
        let work = Work { budget, cancel };
        let mut helper = Helper::greet(socket, &host.helper, options.timeout, work)?;
        helper.pid = copy.helper();
        reserve.shrink(readiness::HELPER_BYTES);
        let memory = (copy.memory())
            .map_err(|error| unavailable(format_args!("the copy cannot be read: {error}.")))?;
        let image = Image {
            source: Source::Copy(memory),
            runtime: host.runtime.clone(),
        };
        let runtime = Runtime::new(image, Client::of(helper), origin, work)?;
        let graph = clr::live_graph(&runtime, budget, context)?;
        inspect(runtime, &graph)?;
        Ok(graph)
    });
    cancel.check()?;
    if let Some(error) = copy.refusal() {
        return Err(unavailable(format_args!(
            "the copy cannot read its own memory: {error}."
        )));
    }
    // The runtime keeps types in shared memory, which a fork does not freeze.
    let is_disturbed = profiler::unloads() != unloads;
    match read {
        Err(error) if error.kind() == ErrorKind::OverBudget => Err(error),
        _ if is_disturbed => Err(unsound("An assembly was unloaded while it was read.")),
        // Reading a copy that was killed gives no error, only nothing.
        _ if !copy.is_whole() => Err(unsound("It was ended from outside while it was read.")),
        Err(error) if matches!(error.kind(), ErrorKind::InvalidFile | ErrorKind::NoHeap) => {
            Err(unsound("The runtime's own records could not be read."))
        }
        read => read,
    }
}

/// The copy, and how long the runtime was suspended for it.
fn freeze(plan: &Plan, patience: Duration, context: &Context) -> Result<(FrozenCopy, Duration)> {
    let first_try = Instant::now();
    while first_try.elapsed() < patience {
        context.cancel.check()?;
        let why = match profiler::while_suspended(|| plan.fork()) {
            Ok((forked, pause)) => {
                context.add_pause(pause);
                match forked {
                    Ok(copy) => return Ok((copy, pause)),
                    Err(error) => format!(
                        "the system refused to fork: {error}. Check the limits on processes and on \
                         committed memory."
                    ),
                }
            }
            Err(Refusal::Busy) => {
                thread::sleep(SUSPEND_RETRY_DELAY);
                continue;
            }
            Err(Refusal::ShuttingDown) => "the runtime is shutting down.".to_owned(),
            Err(Refusal::Other { hresult }) => {
                format!("the runtime refused to be suspended (0x{hresult:08X}).")
            }
        };
        return Err(unavailable(why));
    }
    let message = format!(
        "Timed out while suspending: something else kept the runtime suspended for {patience:?}."
    );
    Err(Error::new(ErrorKind::Timeout, message))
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
