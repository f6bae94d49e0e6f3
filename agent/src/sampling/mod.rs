//! The timer sampler: each thread's CPU clock interrupts it, and it copies its own stack.
//!
//! It runs while a collector stays connected, and each collector gets every sample:
//!
//! | Collector | Sampler |
//! |---|---|
//! | [`ASK`] | [`Report::Sampling`] or [`Report::Ended`] |
//! | | Each [`Sample`] with its stack, and after each batch a [`Progress`] |
//! | The end of its half | The last batch, and the end |

mod handler;
mod slots;
mod timers;

use core::{ffi::c_int, slice};

pub use self::slots::{MOST_STACK_BYTES, Sample};
pub(crate) use self::{handler::is_installed, timers::thread_assigned};
use self::{slots::Slots, timers::Timers};
use crate::{
    channel,
    protocol::{Ending, Report},
    runtime::{MONITOR_THREADS, Runtime, User},
    sys::{self, Descriptor},
    worker::Worker,
};

pub const ASK: &[u8] = b"mi-sample-cpu";
/// Of a thread's CPU time.
pub const PERIOD_NS: u64 = 10_000_000;
pub const THREAD_NAME: &core::ffi::CStr = c"mi-sampler";

const MOST_COLLECTORS: usize = 8;
/// Times are in microseconds. The rest between two batches is shorter where many cores are busy.
const RESTS: [u64; 2] = [5_000, 100_000];
/// For threads that the runtime does not announce.
const SCAN_INTERVAL: u64 = 500_000;
const PATIENCE: u64 = 200_000;

/// In microseconds.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Progress {
    pub time: u64,
    pub process_time: u64,
}

pub(crate) struct Sampler(Worker);

impl Sampler {
    /// Passes the connection on, to a new sampler if there is none.
    pub fn serve(sampler: &mut Option<Self>, runtime: Runtime, collector: c_int) {
        Self::reap(sampler, runtime);
        match sampler
            .take()
            .map_or_else(|| Worker::start(run).map(Self), Ok)
        {
            Ok(running) => {
                // Without this, a new thread is found by the next scan.
                let _ = runtime.monitor(User::Sampler, MONITOR_THREADS);
                sampler.insert(running).0.pass(ASK, collector);
            }
            Err(number) => _ = Report::Ended(Ending::NoRoom, number as u64).send(collector, &[]),
        }
    }

    /// Leaves `None` once its thread has ended.
    pub fn reap(sampler: &mut Option<Self>, runtime: Runtime) {
        if let Some(ended) = sampler.take_if(|it| it.0.has_ended()) {
            ended.0.join();
            let _ = runtime.monitor(User::Sampler, 0);
        }
    }
}

struct Collector {
    connection: Descriptor,
    /// It misses samples until it reads again, and holds up no other.
    is_stalled: bool,
}

impl Collector {
    fn greet(connection: Descriptor) -> Option<Self> {
        let files = [c"/proc/self/mem", c"/proc/self/maps"];
        match files.map(|path| Descriptor::open(path, sys::O_RDONLY)) {
            [Ok(memory), Ok(maps)] => Report::Sampling.send(connection.0, &[memory.0, maps.0]),
            [Err(number), _] | [_, Err(number)] => {
                Report::Ended(Ending::NoMemoryFile, number as u64).send(connection.0, &[]);
                return None;
            }
        };
        Some(Self {
            connection,
            is_stalled: false,
        })
    }

    fn send(&mut self, bytes: &[u8]) {
        let socket = self.connection.0;
        let send = || channel::send(socket, bytes, &[]);
        self.is_stalled =
            !(send() || !self.is_stalled && channel::wait_for_room(socket, PATIENCE) && send());
    }
}

extern "C" fn run(door: usize) -> usize {
    // SAFETY: the name ends in a NUL.
    unsafe { sys::prctl(sys::PR_SET_NAME, THREAD_NAME.as_ptr()) };
    let door = Descriptor(door as c_int);
    match start() {
        Ok((_timers, slots)) => sample(&door, &slots),
        Err((ending, number)) => {
            while channel::wait([door.0], SCAN_INTERVAL) == [false] {}
            if let Some((_, [Some(caller), ..])) = channel::receive(door.0, &mut [0; ASK.len()]) {
                Report::Ended(ending, number as u64).send(caller.0, &[]);
            }
        }
    }
    0
}

/// The handler comes last of what can be refused, since it is there for good.
fn start() -> Result<(Timers, Slots), (Ending, c_int)> {
    let slots = Slots::open().map_err(|_| (Ending::NoRoom, sys::ENOMEM))?;
    handler::rehearse().map_err(|number| (Ending::NoStackCopy, number))?;
    timers::rehearse().map_err(|number| (Ending::NoTimer, number))?;
    handler::install().map_err(|number| (Ending::NoSignal, number))?;
    let timers = Timers::start().map_err(|number| (Ending::NoTimer, number))?;
    Ok((timers, slots))
}

fn sample(door: &Descriptor, slots: &Slots) {
    let mut collectors: [Option<Collector>; MOST_COLLECTORS] = Default::default();
    let (mut rest, mut scanned_at) = (RESTS[0], sys::now());
    // For the first collector.
    while channel::wait([door.0], SCAN_INTERVAL) == [false] {}
    loop {
        let mut sockets = [door.0; MOST_COLLECTORS + 1];
        for (socket, collector) in sockets.iter_mut().zip(&collectors) {
            *socket = collector.as_ref().map_or(-1, |it| it.connection.0);
        }
        let [have_left @ .., has_caller] = channel::wait(sockets, rest);
        // The agent lets go of the door when the runtime shuts down.
        if has_caller && admit(door, &mut collectors).is_none() {
            return;
        }
        let progress = [sys::now(), sys::process_time()];
        let mut send =
            |bytes: &[u8]| (collectors.iter_mut().flatten()).for_each(|it| it.send(bytes));
        let is_crowded = slots.drain(&mut send) > slots::COUNT / 4;
        rest = (if is_crowded {
            rest / 2
        } else {
            rest + rest / 4
        })
        .clamp(RESTS[0], RESTS[1]);
        // SAFETY: those are the bytes of two integers, as in a `Progress`.
        send(unsafe { slice::from_raw_parts(progress.as_ptr().cast(), size_of::<Progress>()) });
        for (collector, has_left) in collectors.iter_mut().zip(have_left) {
            collector.take_if(|_| has_left);
        }
        if collectors.iter().all(Option::is_none) {
            return;
        }
        if progress[0] - scanned_at >= SCAN_INTERVAL {
            scanned_at = progress[0];
            let _ = timers::scan();
        }
    }
}

/// `None` at the end of the door.
fn admit(door: &Descriptor, collectors: &mut [Option<Collector>]) -> Option<()> {
    let (_, [caller, ..]) = channel::receive(door.0, &mut [0; ASK.len()])?;
    match (caller, collectors.iter_mut().find(|it| it.is_none())) {
        (Some(caller), Some(place)) => *place = Collector::greet(caller),
        (Some(caller), None) => {
            Report::Ended(Ending::NoRoom, sys::EUSERS as u64).send(caller.0, &[]);
        }
        (None, _) => {}
    }
    Some(())
}
