//! One pass over a trace, live or from a file, that leaves everything its reports need.

use std::{path::Path, time::Duration};

use rustc_hash::FxHashMap;

use super::{
    allocations::Allocations,
    cpu::{CpuTimes, Leaves},
    frames::{FrameTree, Frames, StackId},
    gc_pauses::{GcPauses, PauseReader},
    processes::Processes,
    samples::{Sample, SampleCounts, Weight},
    symbols::Symbols,
    trust, waits,
};
use crate::{
    budget::Budget,
    context::Context,
    error::{Error, Result, Warning, WarningKind},
    events::{
        allocation::AllocationSample,
        collection::Step,
        cpu::{Reading, TimerReading, sample_is_managed},
        universal::Universal,
    },
    nettrace::{self, Event, Header, Provider, Reader, Sink},
    os::InputFile,
};

/// Chance alone leaves this share of a process's CPU time without a sample, and so many periods more.
const UNSAMPLED_BY_CHANCE: (f64, f64) = (0.03, 5.0);

pub(crate) struct Trace {
    /// Zero if the trace does not say.
    pub process_id: u32,
    pub start_unix_ms: i64,
    /// As the runtime gives it.
    pub command_line: Option<String>,
    pub events: u64,
    pub events_lost: u64,
    /// From the session's start to its last event before rundown.
    pub duration: Duration,
    pub warnings: Vec<Warning>,
    pub frames: Frames,
    pub allocations: Allocations,
    pub gc_pauses: GcPauses,
    pub(super) wall: Vec<(StackId, f64)>,
    pub(super) busy: Vec<(StackId, f64)>,
    /// Its samples are a timer's, ours or the kernel's.
    pub is_timed: bool,
    /// Where we sampled: what the profiler's own threads used.
    pub profiler_cpu_ms: Option<f64>,
    /// With our timer: how much of the sampled CPU time is in stacks that do not reach their root.
    pub broken_stack_share: Option<f64>,
}

struct Code {
    tree: FrameTree,
    symbols: Symbols,
}

impl Leaves for Code {
    fn is_poll(&self, stack: StackId) -> bool {
        self.tree
            .leaf_name(stack, &self.symbols)
            .is_some_and(waits::is_poll)
    }

    fn address(&self, stack: StackId) -> u64 {
        self.tree.leaf_address(stack)
    }

    fn is_blocking(&self, stack: StackId) -> bool {
        self.tree
            .leaf_name(stack, &self.symbols)
            .is_some_and(waits::is_blocking)
    }
}

pub(crate) struct TraceReader {
    header: Header,
    command_line: Option<String>,
    /// Samples from before this much of the trace has passed are left out.
    skipped: Duration,
    /// Allocations count only where their thread has this activity.
    pub activity: Option<u32>,
    last_time: i64,
    code: Code,
    glances: SampleCounts,
    cpu: Option<CpuTimes>,
    timer: Option<TimerReading>,
    timed_ms: FxHashMap<StackId, f64>,
    processes: Processes,
    allocations: Allocations,
    pauses: PauseReader,
}

impl TraceReader {
    pub fn new(budget: &Budget) -> Self {
        Self {
            header: Header::default(),
            command_line: None,
            skipped: Duration::ZERO,
            activity: None,
            last_time: i64::MIN,
            code: Code {
                tree: FrameTree::new(budget),
                symbols: Symbols::new(budget),
            },
            glances: SampleCounts::default(),
            cpu: None,
            timer: None,
            timed_ms: FxHashMap::default(),
            processes: Processes::default(),
            allocations: Allocations::new(budget),
            pauses: PauseReader::new(budget),
        }
    }

    fn since_start(&self, time: i64) -> Duration {
        let ticks = time.saturating_sub(self.header.sync_ticks);
        Duration::try_from_secs_f64(ticks as f64 / self.header.ticks_per_second as f64)
            .unwrap_or_default()
    }

    #[inline]
    fn add(&mut self, sample: Sample) {
        let Sample {
            thread,
            time,
            stack,
            weight,
        } = sample;
        match weight {
            Weight::CpuNanoseconds(_) if self.since_start(time) < self.skipped => {}
            Weight::CpuNanoseconds(ns) => *self.timed_ms.entry(stack).or_default() += ns / 1e6,
            Weight::Glance { .. } if stack == StackId::EMPTY => {}
            Weight::Glance { is_managed } => {
                self.glances.add(thread, stack, is_managed);
                if let Some(cpu) = &mut self.cpu {
                    cpu.sample(time, thread as u32, stack, &self.code);
                }
            }
        }
    }

    /// The process's own clock shows what the timers missed.
    fn unsampled(&self) -> Option<(StackId, f64)> {
        let timer = self.timer.filter(|_| self.skipped.is_zero())?;
        let used_ms = timer.process_ns.saturating_sub(timer.profiler_ns) as f64 / 1e6;
        let missed_ms = used_ms - self.timed_ms.values().sum::<f64>();
        let (share, periods) = UNSAMPLED_BY_CHANCE;
        let by_chance = share * used_ms + periods * timer.period_ns as f64 / 1e6;
        (missed_ms > by_chance).then_some((StackId::UNSAMPLED, missed_ms))
    }

    /// `reader` is the one that fed this.
    pub fn finish(mut self, reader: &Reader) -> Trace {
        let mut cpu = self.cpu.take().map(|cpu| cpu.finish(&self.code));
        let duration = self
            .since_start(self.last_time)
            .saturating_sub(self.skipped);
        let unsampled = self.unsampled();
        let mut warnings = Vec::new();
        if let lost @ 1.. = reader.events_lost() {
            let message = format!(
                "The runtime dropped {lost} events, so the figures are too low. Record fewer \
                 events, or use a larger buffer."
            );
            warnings.push(Warning::new(WarningKind::EventsLost, message));
        }
        if self.code.tree.overflowed || self.code.symbols.overflowed || self.allocations.overflowed
        {
            let message = "The trace has more stacks or methods than the memory budget holds. \
                The rest are in labelled rows. Raise MemoryBudgetInMB (--budget-mb).";
            warnings.push(Warning::new(WarningKind::OverBudget, message));
        }
        let frames = self.code.tree.resolve(self.code.symbols);
        let (wall, mut timed) = (self.glances.wall(), Vec::from_iter(self.timed_ms));
        timed.sort_unstable_by_key(|weighted| weighted.0);
        let sites = self.allocations.sites.iter();
        let allocating = Vec::from_iter(sites.map(|(site, sum)| (site.stack, sum.samples as f64)));
        let all = [&wall, &timed, &allocating];
        warnings.extend(
            all.iter()
                .find_map(|samples| trust::unnamed_methods(samples, &frames)),
        );
        warnings.extend(cpu.as_mut().and_then(|cpu| cpu.warning.take()));
        let is_timed = self.timer.is_some() || !timed.is_empty();
        let timer_ms = self.timer.map(|timer| timer.profiler_ns as f64 / 1e6);
        Trace {
            process_id: self.header.process_id,
            start_unix_ms: self.header.sync_unix_ms + self.skipped.as_millis() as i64,
            command_line: self.command_line,
            events: reader.events(),
            events_lost: reader.events_lost(),
            duration,
            warnings,
            is_timed,
            profiler_cpu_ms: cpu.as_ref().map(|cpu| cpu.profiler_ms).or(timer_ms),
            broken_stack_share: self.timer.map(|_| trust::broken_share(&timed, &frames)),
            busy: match cpu {
                _ if is_timed => timed.into_iter().chain(unsampled).collect(),
                Some(cpu) => cpu.milliseconds,
                None => self.glances.estimate(&frames),
            },
            wall,
            frames,
            allocations: self.allocations,
            gc_pauses: self.pauses.finish(),
        }
    }
}

impl Sink for TraceReader {
    fn header(&mut self, header: &Header) {
        self.header = *header;
    }

    #[inline]
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        if event.metadata.known != Provider::Rundown {
            self.last_time = self.last_time.max(event.timestamp);
        }
        let (thread, time) = (event.thread_id, event.timestamp);
        let sample = |(stack, weight)| Sample {
            thread,
            time,
            stack,
            weight,
        };
        if let Some(is_managed) = sample_is_managed(event) {
            let tree = &mut self.code.tree;
            let weighed = match self.timer {
                Some(timer) => (
                    tree.add_whole(event.stack, time),
                    Weight::CpuNanoseconds(timer.period_ns as f64),
                ),
                None => (tree.stack_of(event), Weight::Glance { is_managed }),
            };
            self.add(sample(weighed));
        } else if let Some(universal) = Universal::parse(event)? {
            if let Some((stack, ms)) =
                self.processes
                    .learn(universal, event, &mut self.code.symbols)
            {
                let stack = self.code.tree.add_whole(&stack, time);
                self.add(sample((stack, Weight::CpuNanoseconds(ms as f64 * 1e6))));
            }
        } else if let Some(reading) = TimerReading::parse(event)? {
            self.timer = Some(reading);
        } else if (event.metadata.known, event.metadata.event_id) == (Provider::EventPipe, 1) {
            self.command_line = event.payload().utf16z().ok();
        } else if let Some(reading) = Reading::parse(event)? {
            match &mut self.cpu {
                Some(cpu) => cpu.reading(reading, &self.code),
                None => self.cpu = Some(CpuTimes::new(reading, self.header.ticks_per_second)),
            }
        } else if let Some(step) = Step::parse(event)? {
            let ticks = event.timestamp.saturating_sub(self.header.sync_ticks);
            let nanoseconds = ticks as f64 * (1e9 / self.header.ticks_per_second as f64);
            self.pauses.add(step, event.thread_id, nanoseconds as i64);
        } else if let Some(sample) = AllocationSample::parse(event)? {
            if self.activity.is_none_or(|it| it == event.activity) {
                let stack = self.code.tree.stack_of(event);
                self.allocations.add(sample, stack, event.stack.len());
            }
        } else {
            self.code.symbols.learn(event)?;
        }
        Ok(())
    }

    fn sequence_point(&mut self) -> Result<()> {
        self.code.tree.sequence_point();
        self.pauses.sequence_point();
        Ok(())
    }
}

pub(crate) fn load(path: &Path, budget: &Budget, context: &Context) -> Result<Trace> {
    let size_limit = |start: &[u8]| nettrace::is_trace(start).then_some(u64::MAX);
    read(
        InputFile::open(path, size_limit, context)?,
        Duration::ZERO,
        budget,
        context,
    )
}

/// Reads every whole block of the file. A timer's samples count once `skipped` has passed.
pub(crate) fn read(
    mut file: InputFile<'_>,
    skipped: Duration,
    budget: &Budget,
    context: &Context,
) -> Result<Trace> {
    let path = file.path;
    let mut sink = TraceReader {
        skipped,
        ..TraceReader::new(budget)
    };
    let mut reader = Reader::new(budget);
    let (mut buffer, mut total) = (vec![0; 256 << 10], 0);
    while let count @ 1.. = file.read(&mut buffer)? {
        reader
            .feed(&buffer[..count], &mut sink)
            .map_err(|error| error.in_file(path))?;
        total += count as u64;
        context.advance(0, total);
    }
    if reader.header().is_none() {
        let error = if total == 0 {
            Error::empty_file()
        } else {
            Error::cut_file()
        };
        return Err(error.in_file(path));
    }
    let mut trace = sink.finish(&reader);
    if !reader.ended() {
        let message = format!(
            "The trace is cut short. Its first {} bytes are whole, and were read.",
            reader.whole_bytes()
        );
        trace
            .warnings
            .insert(0, Warning::new(WarningKind::CutShort, message));
    }
    Ok(trace)
}
