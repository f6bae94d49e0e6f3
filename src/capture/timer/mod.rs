//! Turns what the agent's timers copy into the events of a trace. `docs/profiling.md` has the method.

mod link;

use std::{collections::VecDeque, ffi::CStr};

use agent::sampling::{PERIOD_NS, Progress, Sample, THREAD_NAME};
use rustc_hash::FxHashMap;

use self::link::{Link, Message, Started};
use super::{Peer, block_on, snapshot::Patient, turns};
use crate::{
    budget::{Budget, MB},
    context::Context,
    error::Result,
    events::{
        cpu::{TimerReading, timer_sample},
        loader,
        method::{self, MethodCode},
    },
    nettrace::{Event, Inserter, Occasion, Provider, Sink},
    os::thread_cpu::event_ticks,
    profile::{
        labels,
        unwind::{End, Space, unwind},
    },
};

/// The runtime sends the news of a method's code up to a tenth of a second after it first runs.
const HELD_MICROSECONDS: u64 = 400_000;
const MOST_HELD_BYTES: usize = 16 * MB as usize;
/// A sample stands for at most a second.
const MOST_PERIODS: u32 = 100;
/// A sample takes one part in this many of what its thread's overruns add up to.
const OVERRUN_PARTS: u32 = 4;
const MOST_OVERRUN_THREADS: usize = 1 << 15;
/// Labels are frames too. No code can lie this low.
const FIRST_LABEL_ADDRESS: u64 = 0x100;
/// No module of the runtime's has such an id.
const FIRST_FILE_ID: u64 = 1 << 62;

/// The process's timers run, until this or its [`Timer`] is dropped.
pub(super) struct Attached(Started, Budget);

pub(super) fn attach(peer: &Peer, budget: &Budget, context: &Context) -> Result<Attached> {
    let introduction = async {
        let turn = turns::take(&peer.endpoint).await;
        // A runtime that is suspended at its start takes no agent.
        peer.await_start().await?;
        peer.require_room_for_streaming()?;
        Ok((turn, Patient::ask(peer.clone()).await?))
    };
    let (_turn, patient) = block_on(context.cancel.unless_raised(introduction))?;
    Ok(Attached(link::start(&patient, context)?, budget.clone()))
}

pub(super) struct Timer {
    /// `None` once the sampler has ended.
    link: Option<Link>,
    space: Space,
    held: VecDeque<(Sample, Vec<u8>)>,
    held_bytes: usize,
    /// In microseconds. What is older was sampled while the names were asked for.
    since: u64,
    /// The first and the last since then.
    progress: Option<[Progress; 2]>,
    /// By thread, the periods that no sample stands for yet.
    overruns: FxHashMap<u32, u32>,
    profiler_ns: u64,
    /// Since then.
    has_seen_rundown: bool,
    roots: Vec<&'static str>,
}

impl Timer {
    /// Within a runtime.
    pub fn new(Attached(started, budget): Attached) -> Result<Self> {
        Ok(Self {
            link: Some(Link::new(started.socket)?),
            space: Space::new(started.view, started.memory, started.maps, &budget),
            held: VecDeque::new(),
            held_bytes: 0,
            since: u64::MAX,
            progress: None,
            overruns: FxHashMap::default(),
            profiler_ns: 0,
            has_seen_rundown: false,
            roots: Vec::new(),
        })
    }

    pub fn begin(&mut self, events: &mut Inserter) {
        self.has_seen_rundown = false;
        self.since = event_ticks() as u64 / 1000;
        self.add_reading(events);
    }

    pub fn is_running(&self) -> bool {
        self.link.is_some()
    }

    pub fn ask_to_stop(&self) {
        self.link.iter().for_each(Link::ask_to_stop);
    }

    /// Until a batch is whole, or the sampler has ended. It can be cancelled with nothing lost.
    pub async fn receive(&mut self) {
        while let Some(link) = &mut self.link
            && self.held_bytes <= MOST_HELD_BYTES
        {
            match link.next().await {
                Some(Message::Sample(sample, stack)) if sample.time >= self.since => {
                    self.held_bytes += size_of::<Sample>() + stack.len();
                    let place = self.held.partition_point(|it| it.0.time <= sample.time);
                    self.held.insert(place, (sample, stack));
                }
                Some(Message::Progress(progress)) if progress.time >= self.since => {
                    self.space.advance(progress.time);
                    self.progress.get_or_insert([progress; 2])[1] = progress;
                    return;
                }
                Some(_) => {}
                None => self.link = None,
            }
        }
    }

    /// Adds the samples that have waited long enough.
    pub fn add_due(&mut self, events: &mut Inserter) {
        let now = self.progress.map_or(0, |it| it[1].time);
        self.add_until(now.saturating_sub(HELD_MICROSECONDS), events);
    }

    /// A process that exits begins its rundown unasked, and other readers name no sample after that.
    pub fn yield_to_rundown(&mut self, events: &mut Inserter) {
        if self.has_seen_rundown && (self.is_running() || !self.held.is_empty()) {
            self.add_rest(events);
        }
    }

    pub fn add_rest(&mut self, events: &mut Inserter) {
        self.link = None;
        self.add_until(u64::MAX, events);
        self.add_reading(events);
    }

    fn add_until(&mut self, time: u64, events: &mut Inserter) {
        while let Some((sample, stack)) = (self.held)
            .pop_front_if(|it| it.0.time <= time || self.held_bytes > MOST_HELD_BYTES / 2)
        {
            self.held_bytes -= size_of::<Sample>() + stack.len();
            let periods = sample.periods.min(MOST_PERIODS);
            let name = CStr::from_bytes_until_nul(&sample.thread_name).unwrap_or_default();
            if [THREAD_NAME, c"mi-job"].contains(&name) {
                self.profiler_ns += u64::from(periods) * PERIOD_NS;
                continue;
            }
            let stack = self.call_stack(&sample, &stack, &name.to_string_lossy());
            for _ in 0..self.evened(sample.thread, periods) {
                let occasion = Occasion {
                    time: ticks(sample.time),
                    thread: sample.thread.into(),
                    stack: stack.clone(),
                };
                events.add(timer_sample(), occasion);
            }
        }
    }

    /// A thread that runs in short bursts can dodge many ticks. Where it is then caught says no more
    /// about that time than its next samples do.
    fn evened(&mut self, thread: u32, periods: u32) -> u32 {
        let overrun = self.overruns.remove(&thread).unwrap_or(0) + periods.saturating_sub(1);
        let taken = overrun.div_ceil(OVERRUN_PARTS);
        if overrun > taken && self.overruns.len() < MOST_OVERRUN_THREADS {
            self.overruns.insert(thread, overrun - taken);
        }
        1 + taken
    }

    fn call_stack(&mut self, sample: &Sample, bytes: &[u8], thread_name: &str) -> Vec<u64> {
        let (mut frames, end) = unwind(sample, bytes, &mut self.space);
        frames.dedup_by(|one, other| one.is_native && one.address == other.address);
        let root = match (end, frames.iter().rposition(|it| !it.is_native)) {
            // What starts a managed thread is the same for all.
            (End::Root, Some(outermost)) => {
                frames.truncate(outermost + 1);
                None
            }
            (End::Root, None) => Some(labels::of_thread(thread_name)),
            (End::Truncated, _) => Some(labels::TRUNCATED),
            (End::Broken, _) => Some(labels::BROKEN),
        };
        let root = root.map(|label| {
            let index = self.roots.iter().position(|it| *it == label);
            let index = index.unwrap_or_else(|| {
                self.roots.push(label);
                self.roots.len() - 1
            });
            label_address(index)
        });
        frames.iter().map(|it| it.address).chain(root).collect()
    }

    fn add_reading(&self, events: &mut Inserter) {
        let used =
            |[first, last]: [Progress; 2]| last.process_time.saturating_sub(first.process_time);
        let reading = TimerReading {
            period_ns: PERIOD_NS,
            process_ns: self.progress.map_or(0, used).saturating_mul(1000),
            profiler_ns: self.profiler_ns,
        };
        let occasion = Occasion {
            time: self.progress.map_or(0, |it| ticks(it[1].time)),
            ..Occasion::default()
        };
        events.add(reading.to_event(), occasion);
    }

    /// In the runtime's own words, which every reader knows.
    pub fn add_names(&self, events: &mut Inserter) {
        let roots = self.roots.iter().enumerate();
        let roots = roots.map(|(index, &label)| (label_address(index), label, ""));
        let mut files = vec![""];
        for (address, name, file) in roots.chain(self.space.names()) {
            let index = files
                .iter()
                .position(|it| *it == file)
                .unwrap_or(files.len());
            let id = FIRST_FILE_ID + index as u64;
            if index == files.len() {
                files.push(file);
                events.add(loader::rundown_of_file(id, file), Occasion::default());
            }
            events.add(
                method::rundown_of_address(address, name, id),
                Occasion::default(),
            );
        }
    }
}

fn label_address(index: usize) -> u64 {
    FIRST_LABEL_ADDRESS + 16 * index as u64
}

/// The agent and the runtime read the same clock.
fn ticks(microseconds: u64) -> i64 {
    microseconds.saturating_mul(1000).min(i64::MAX as u64) as i64
}

impl Sink for Timer {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        self.has_seen_rundown |= event.metadata.known == Provider::Rundown;
        if let Some(code) = MethodCode::parse(event)? {
            self.space.learn(&code);
        }
        Ok(())
    }
}
