//! Allocation tracking: a stack and a weak handle for each sampled allocation.
//!
//! It runs while a collector that asked for it stays connected, and any collector may read its table:
//!
//! | Collector | Tracker |
//! |---|---|
//! | [`Ask::Track`] | [`Report::Tracking`] or [`Report::Ended`] |
//! | [`Ask::Samples`] | [`Report::Tracking`], then so many [`Sample`]s in parts |
//! | [`Ask::Stacks`] | The same, so many [`Place`]s in parts, and a [`Module`] with its path for each that they name |
//!
//! With no tracker, the connection just ends.

mod event;
mod il;
mod naming;
mod pace;
mod reading;
mod table;

use core::ffi::c_int;

pub(crate) use self::event::delivered;
pub use self::{
    event::Event,
    naming::{Module, Place},
    reading::PART_BYTES,
    table::{MOST_FRAMES, MOST_SAMPLES, Sample},
};
use self::{naming::Names, pace::Pace, table::Table};
use crate::{
    channel,
    lock::Lock,
    protocol::{Ending, Report},
    runtime::{MONITOR_EVENT_PIPE, MONITOR_MODULE_LOADS, Runtime, STACK_SNAPSHOTS, User},
    sys::{self, Descriptor},
    worker::Worker,
};

const MOST_OWNERS: usize = 8;
const TICK_MICROSECONDS: u64 = 250_000;

/// Allocating threads only try it, so it is held briefly.
static TABLE: Lock<Option<Table>> = Lock::new(None);
/// Taken before `TABLE`. While it is held, no module unloads and no frame is freed.
static NAMES: Lock<Option<Names>> = Lock::new(None);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ask {
    Track(Event),
    Samples,
    Stacks,
}

impl Ask {
    pub fn bytes(self) -> &'static [u8] {
        match self {
            Self::Track(Event::AllocationTick) => b"mi-track-ticks",
            Self::Track(Event::AllocationSampled) => b"mi-track-samples",
            Self::Samples => b"mi-samples",
            Self::Stacks => b"mi-stacks",
        }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Option<Self> {
        let tracks = [Event::AllocationTick, Event::AllocationSampled].map(Self::Track);
        let mut all = tracks.into_iter().chain([Self::Samples, Self::Stacks]);
        all.find(|ask| ask.bytes() == bytes)
    }
}

/// A thread of its own: once a thread has started an event session, as the agent's does, the runtime
/// refuses it the calls on handles and methods.
pub(crate) struct Tracker {
    worker: Worker,
    session: Option<u64>,
}

impl Tracker {
    /// Passes the connection on, to a new tracker if it asks for one.
    pub fn serve(tracker: &mut Option<Self>, runtime: Runtime, ask: Ask, collector: c_int) {
        Self::reap(tracker, runtime);
        if let (None, Ask::Track(event)) = (&tracker, ask) {
            match Self::start(runtime, event) {
                Ok(started) => *tracker = Some(started),
                Err((ending, figure)) => _ = Report::Ended(ending, figure).send(collector, &[]),
            }
        }
        if let Some(tracker) = tracker {
            tracker.worker.pass(ask.bytes(), collector);
        }
    }

    /// Leaves `None` once its thread has ended.
    pub fn reap(tracker: &mut Option<Self>, runtime: Runtime) {
        if let Some(ended) = tracker.take_if(|it| it.worker.has_ended()) {
            ended.finish(runtime);
        }
    }

    fn start(runtime: Runtime, event: Event) -> Result<Self, (Ending, u64)> {
        let refused = |hresult: i32| (Ending::NoSession, u64::from(hresult as u32));
        let no_room = |number: c_int| (Ending::NoRoom, number as u64);
        let runtime = runtime.with_handles().map_err(refused)?;
        let names = Names::new(runtime).map_err(|_| no_room(sys::ENOMEM))?;
        let table = Table::new(runtime).map_err(|_| no_room(sys::ENOMEM))?;
        let worker = Worker::start(run).map_err(no_room)?;
        set_tables(Some((names, table)));
        let events = MONITOR_MODULE_LOADS | STACK_SNAPSHOTS | MONITOR_EVENT_PIPE;
        let started =
            (runtime.monitor(User::Tracker, events)).and_then(|()| event.start_session(runtime));
        let tracker = Self {
            worker,
            session: started.ok(),
        };
        match started {
            Ok(_) => Ok(tracker),
            Err(hresult) => {
                tracker.finish(runtime);
                Err(refused(hresult))
            }
        }
    }

    /// The thread has freed the handles, or there are none.
    fn finish(self, runtime: Runtime) {
        self.worker.join();
        set_tables(None);
        if let Some(session) = self.session {
            runtime.stop_session(session);
        }
        let _ = runtime.monitor(User::Tracker, 0);
    }
}

fn set_tables(tables: Option<(Names, Table)>) {
    let mut names = NAMES.lock();
    (*names, *TABLE.lock()) = tables.unzip();
}

extern "C" fn run(door: usize) -> usize {
    // SAFETY: the name ends in a NUL.
    unsafe { sys::prctl(sys::PR_SET_NAME, c"mi-tracker".as_ptr()) };
    let (door, mut pace) = (Descriptor(door as c_int), Pace::new());
    let mut owners: [Option<Descriptor>; MOST_OWNERS] = Default::default();
    // For the first owner.
    while channel::wait([door.0], TICK_MICROSECONDS) == [false] {}
    loop {
        let mut sockets = [door.0; MOST_OWNERS + 1];
        for (socket, owner) in sockets.iter_mut().zip(&owners) {
            *socket = owner.as_ref().map_or(-1, |it| it.0);
        }
        let [have_left @ .., has_caller] = channel::wait(sockets, TICK_MICROSECONDS);
        for (owner, has_left) in owners.iter_mut().zip(have_left) {
            owner.take_if(|_| has_left);
        }
        // The agent lets go of the door when the runtime shuts down, which is then left alone.
        if has_caller && answer(&door, &mut owners).is_none() {
            return 0;
        }
        if owners.iter().all(Option::is_none) {
            set_tables(None);
            return 0;
        }
        pace.adjust();
        sweep(Table::is_due);
    }
}

/// `None` at the end of the door.
fn answer(door: &Descriptor, owners: &mut [Option<Descriptor>]) -> Option<()> {
    let mut buffer = [0; 32];
    let (bytes, [caller, ..]) = channel::receive(door.0, &mut buffer)?;
    let place = owners.iter_mut().find(|it| it.is_none());
    match (Ask::parse(bytes), caller, place) {
        (Some(Ask::Track(_)), Some(caller), Some(place)) => {
            let (samples, places) = (0, 0);
            Report::Tracking { samples, places }.send(caller.0, &[]);
            *place = Some(caller);
        }
        (Some(Ask::Track(_)), Some(caller), None) => {
            Report::Ended(Ending::NoRoom, sys::EUSERS as u64).send(caller.0, &[]);
        }
        (Some(ask), Some(caller), _) => _ = reading::send(ask == Ask::Stacks, caller.0),
        _ => {}
    }
    Some(())
}

fn sweep(is_wanted: impl Fn(&Table) -> bool) {
    let _names = NAMES.lock();
    if let Some(table) = TABLE.lock().as_mut().filter(|it| is_wanted(it)) {
        pace::charged(|| table.sweep());
    }
}

/// Frames are named now, as their code may be about to go. Any frame may be of a generic method that
/// was made for one of the module's types.
pub(crate) fn module_unloads(module: usize) {
    if let Some(names) = NAMES.lock().as_mut() {
        pace::charged(|| {
            names.name_new_frames();
            names.forget_module(module);
        });
    }
}
