//! A live heap capture: its memory plan, its one retry, and its cancellation.

mod collectible;
mod file;
mod headroom;
mod listener;
mod mode;
mod sessions;
mod side_session;

use std::{
    cell::{Cell, RefCell},
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

pub(crate) use self::mode::{HeapCapture, collect_graph};
#[cfg(can_fork)]
pub(crate) use self::mode::{Inspector, Reading};
use self::{
    file::WalkFile,
    sessions::{Attempt, Outcome, Walked},
};
use super::{Peer, block_on, tracking::Tracked, turns};
use crate::{
    budget::{Budget, MB},
    cancel::Cancel,
    context::{Context, Phase},
    error::{Error, ErrorKind, Result, Warning, WarningKind},
    heap::{self, Census, Graph, WalkReader},
    ipc::{ProcessInfo, Target},
    os::{memory, process},
};

/// Before .NET 10 each session costs another full collection, so a small heap is walked with one.
/// Its walk then has to fit in the buffer whole.
const ONE_SESSION_RESIDENT_BYTES: u64 = 256 * MB;
/// The most that a bulk event holds, and so what each lost one may have needed.
const BULK_EVENT_BYTES: u64 = 64 << 10;

pub(crate) struct HeapOptions {
    pub target: Target,
    /// How long the target may make no progress.
    pub timeout: Duration,
    pub max_nodes: Option<u64>,
    pub expect_large_graph: bool,
    pub buffer_mb: u32,
    pub budget_bytes: Option<u64>,
    /// The caller sees to it that no collectible assembly dies meanwhile, or has died unfinalized.
    pub are_assemblies_kept: bool,
}

fn walk_graph(options: &HeapOptions, context: &Context) -> Result<Graph> {
    let finish = |walk: WalkReader, capture: &Capture<'_>| {
        let objects = walk.tracked();
        let (mut graph, info) = (walk.finish(&context.cancel)?, &capture.info);
        graph.origin.process_name.clone_from(&info.entry_assembly);
        graph
            .origin
            .runtime_version
            .clone_from(&info.runtime_version);
        if let Some(tracked) = &capture.tracked {
            tracked.add_at(&mut graph, &objects, context)?;
        }
        Ok(graph)
    };
    block_on(capture(options, true, None, finish, context))
}

/// The same sessions with nothing built: the least that any tool must cost.
pub(crate) fn drain_heap_walk(options: &HeapOptions, context: &Context) -> Result<()> {
    block_on(capture(options, false, None, |_, _| Ok(()), context))
}

/// Streams the walk to a `.nettrace`, in memory that does not grow with the heap. Its objects are
/// counted afterwards, from the file: a reader that falls behind fills the runtime's buffer.
pub(crate) fn save_heap_walk(
    options: &HeapOptions,
    path: &Path,
    max_file_bytes: Option<u64>,
    context: &Context,
) -> Result<(Census, u64)> {
    let file = RefCell::new(WalkFile::create(path, max_file_bytes)?);
    let finish = |_, _: &Capture<'_>| {
        let limit = (options.budget_bytes).unwrap_or_else(|| memory::default_budget(None));
        let written = file.borrow().read_back()?;
        heap::count_heap_walk(written, path, &Budget::new(limit), context)
    };
    let census = block_on(capture(options, false, Some(&file), finish, context))?;
    Ok((census, file.into_inner().commit()?))
}

async fn capture<T>(
    options: &HeapOptions,
    keeps_graph: bool,
    file: Option<&RefCell<WalkFile>>,
    finish: impl Fn(WalkReader, &Capture<'_>) -> Result<T>,
    context: &Context,
) -> Result<T> {
    context.enter(Phase::Connecting);
    let peer = Peer {
        endpoint: options.target.locate()?,
        timeout: options.timeout,
    };
    let introduction = async {
        let turn = turns::take(&peer.endpoint).await;
        let info = peer.introduce(context).await?;
        peer.require_room_for_sessions()?;
        Ok::<_, Error>((turn, info))
    };
    let (_turn, info) = context.cancel.unless_raised(introduction).await?;
    let capture = Capture {
        tracked: match keeps_graph {
            true => Tracked::if_it_has_agent(&peer, &info, context).await,
            false => None,
        },
        peer,
        info,
        options,
        keeps_graph,
        file,
        context,
        walking: Cell::new(None),
        is_at_risk: Cell::new(false),
    };
    let mut attempts = pin!(capture.attempts(finish));
    tokio::select! {
        finished = &mut attempts => {
            capture.report_pause(None);
            finished.map_err(|error| capture.explain(error))
        }
        () = context.cancel.raised() => {
            capture.report_pause(None);
            // Nothing shortens a walk. Answer now, and stay to stop the sessions: one that was left
            // behind would cause more collections.
            context.settle(Err(Cancel::error()));
            attempts.await.and(Err(Cancel::error()))
        }
    }
}

struct Capture<'a> {
    peer: Peer,
    info: ProcessInfo,
    options: &'a HeapOptions,
    keeps_graph: bool,
    file: Option<&'a RefCell<WalkFile>>,
    context: &'a Context,
    /// When the runtime was asked for a walk whose pause is not yet reported, and when it answered.
    walking: Cell<Option<(Instant, Option<Instant>)>>,
    /// Of the crash that a collectible assembly can cause.
    is_at_risk: Cell<bool>,
    tracked: Option<Tracked>,
}

impl Capture<'_> {
    /// Where the walk's events did not time the pause, the wait for the runtime's answer does.
    fn report_pause(&self, timed: Option<Duration>) {
        if let Some((asked, answered)) = self.walking.take() {
            let waited = answered.unwrap_or_else(Instant::now) - asked;
            self.context.add_pause(timed.unwrap_or(waited));
        }
    }

    fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::ProcessExited || !self.is_at_risk.get() {
            return error;
        }
        let message = format!(
            "The walk may have crashed {}: it has collectible assemblies, and the runtime crashes \
             if one dies during a walk. Take a snapshot or a dump next time.",
            self.peer.endpoint
        );
        Error::new(ErrorKind::ProcessExited, message)
    }

    async fn attempts<T>(
        &self,
        finish: impl Fn(WalkReader, &Capture<'_>) -> Result<T>,
    ) -> Result<T> {
        let pid = self.peer.endpoint.pid;
        let allowance = self.allowance().await?;
        let limit = allowance.budget;
        // The runtime commits its buffer only as it fills, but may fill all of it.
        let for_buffer = match self.file {
            Some(file) => file.borrow_mut().share_budget(limit),
            None => limit / 2,
        };
        let for_buffer = for_buffer.min(allowance.buffer);
        let largest_buffer_mb = u32::try_from(for_buffer / MB).unwrap_or(u32::MAX).max(1);
        let mut buffer_mb = self.options.buffer_mb.min(largest_buffer_mb);
        let mut one_session = self.info.major_version() < 10
            && !self.options.expect_large_graph
            && pid
                .and_then(process::resident_bytes)
                .is_some_and(|resident| {
                    resident <= ONE_SESSION_RESIDENT_BYTES.min(u64::from(buffer_mb) * MB / 2)
                });
        let (mut may_retry, mut is_vetted) = (true, false);
        loop {
            let budget = Budget::new(limit);
            let mut buffer = budget.charge();
            buffer.grow(u64::from(buffer_mb) * MB)?;
            let mut walk = WalkReader::new(&budget, self.options.max_nodes);
            if let Some(tracked) = &self.tracked {
                walk.tracked_handles = tracked.handles();
            }
            if !self.keeps_graph {
                walk.discard();
            }
            if let Some(file) = self.file {
                file.borrow_mut().restart()?;
            }
            let attempt = Attempt {
                capture: self,
                buffer_mb,
                one_session,
                looks_first: !self.options.are_assemblies_kept && !std::mem::take(&mut is_vetted),
            };
            let Walked {
                walk,
                events_lost,
                bytes,
            } = match attempt.run(walk).await? {
                Outcome::Walked(walked) => *walked,
                Outcome::HasCollectible(listed) => {
                    self.outlast_dying_assemblies(listed, buffer_mb).await?;
                    is_vetted = true;
                    continue;
                }
            };
            self.context.enter(Phase::Resolving);
            let needed_mb = (bytes + events_lost * BULK_EVENT_BYTES).div_ceil(MB) * 5 / 4 + 1;
            let needed_mb = needed_mb.max(2 * u64::from(buffer_mb));
            let finished = match events_lost {
                0 => finish(walk, self).map_err(blame_early_end),
                _ if buffer_mb == largest_buffer_mb => {
                    Err(buffer_over_budget(needed_mb, buffer_mb, &budget))
                }
                _ => Err(events_lost_error(events_lost, buffer_mb, needed_mb)),
            };
            self.context.cancel.check()?;

            let Err(error) = &finished else {
                return finished;
            };
            let next_buffer_mb = match error.kind() {
                ErrorKind::EventsLost => needed_mb.min(largest_buffer_mb.into()) as u32,
                ErrorKind::Inconsistent => buffer_mb,
                _ => return finished,
            };
            if !std::mem::take(&mut may_retry) {
                return finished;
            }
            self.context.warn(retry_warning(buffer_mb, next_buffer_mb));
            (buffer_mb, one_session) = (next_buffer_mb, false);
        }
    }
}

/// A walk is awaited until the timeout, so a stream with none was ended by someone else.
fn blame_early_end(error: Error) -> Error {
    if error.kind() != ErrorKind::NoHeap {
        return error;
    }
    let message = "The event session was ended before the heap walk, most likely by another \
        diagnostics tool. Capture again.";
    Error::new(ErrorKind::Inconsistent, message)
}

fn events_lost_error(events: u64, buffer_mb: u32, needed_mb: u64) -> Error {
    let message = format!(
        "The runtime dropped {events} events, because its buffer of {buffer_mb} MB was full. This \
         heap needs a buffer of up to {needed_mb} MB: raise CircularBufferSizeInMB (--buffer-mb)."
    );
    Error::new(ErrorKind::EventsLost, message)
}

fn buffer_over_budget(needed_mb: u64, buffer_mb: u32, budget: &Budget) -> Error {
    // A graph leaves the buffer half of the budget, and a streamed walk nearly all of it.
    let budget_per_buffer = (budget.limit() / MB / u64::from(buffer_mb)).clamp(1, 2);
    let message = format!(
        "The runtime dropped events: this heap needs a buffer of up to {needed_mb} MB, and the \
         memory budget leaves it {buffer_mb} MB. {}",
        budget.exceeded("up to", budget_per_buffer * needed_mb * MB)
    );
    Error::new(ErrorKind::OverBudget, message)
}

fn retry_warning(buffer_mb: u32, next_buffer_mb: u32) -> Warning {
    let message = if next_buffer_mb > buffer_mb {
        format!(
            "The first walk overflowed a buffer of {buffer_mb} MB, so the heap was walked again \
             with {next_buffer_mb} MB. Start with that size to save a pause."
        )
    } else {
        "The first walk was disturbed by another collection or tool, so the heap was walked again."
            .into()
    };
    Warning::new(WarningKind::Retried, message)
}
