//! One pass over a trace, live or from a file, that leaves everything its reports need.

use std::{fs::File, io::Read, path::Path, time::Duration};

use super::{
    Basis, CallStacks, Method,
    allocations::Allocations,
    cpu::{CpuTimes, Leaves},
    frames::{FrameTree, Frames, StackId},
    gc_pauses::{GcPauses, PauseReader},
    samples::SampleCounts,
    symbols::Symbols,
    waits,
};
use crate::{
    budget::Budget,
    context::{Context, Phase},
    error::{Error, Result, Warning},
    events::{
        allocation::AllocationSample,
        collection::Step,
        cpu::{Reading, sample_is_managed},
    },
    nettrace::{Event, Header, Provider, Reader, Sink},
};

pub(crate) struct Trace {
    pub events: u64,
    pub events_lost: u64,
    /// From the session's start to its last event before rundown.
    pub duration: Duration,
    pub warnings: Vec<Warning>,
    pub frames: Frames,
    pub allocations: Allocations,
    pub gc_pauses: GcPauses,
    wall: Vec<(StackId, f64)>,
    busy: Vec<(StackId, f64)>,
    /// With CPU readings: what the profiler's own threads used.
    pub profiler_cpu_ms: Option<f64>,
}

impl Trace {
    pub fn has_samples(&self) -> bool {
        !self.wall.is_empty()
    }

    /// By CPU time or its best estimate, unless `wall`. `excluded` names assemblies.
    pub fn profile(&self, wall: bool, excluded: &[String]) -> (Basis, CallStacks) {
        let (basis, weights) = match self.profiler_cpu_ms {
            _ if wall => (Basis::Wall, &self.wall),
            Some(_) => (Basis::Cpu, &self.busy),
            None => (Basis::Estimate, &self.busy),
        };
        let keeps = |method: &Method| {
            let is_excluded = |name: &String| name.eq_ignore_ascii_case(&method.module);
            (wall || !waits::is_safe_point(&method.name))
                && (method.module.is_empty() || !excluded.iter().any(is_excluded))
        };
        (basis, CallStacks::new(&self.frames, weights, keeps))
    }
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
    last_time: i64,
    code: Code,
    samples: SampleCounts,
    cpu: Option<CpuTimes>,
    allocations: Allocations,
    pauses: PauseReader,
}

impl TraceReader {
    pub fn new(budget: &Budget) -> Self {
        Self {
            header: Header::default(),
            last_time: i64::MIN,
            code: Code {
                tree: FrameTree::new(budget),
                symbols: Symbols::new(budget),
            },
            samples: SampleCounts::default(),
            cpu: None,
            allocations: Allocations::new(budget),
            pauses: PauseReader::new(budget),
        }
    }

    /// `reader` is the one that fed this.
    pub fn finish(self, reader: &Reader) -> Trace {
        let cpu = self.cpu.map(|cpu| cpu.finish(&self.code));
        let mut warnings = Vec::new();
        if let lost @ 1.. = reader.events_lost() {
            let message = format!(
                "The runtime dropped {lost} events, so the figures are too low. Record fewer \
                 events, or use a larger buffer."
            );
            warnings.push(Warning::new("eventsLost", message));
        }
        if self.code.tree.overflowed || self.code.symbols.overflowed || self.allocations.overflowed
        {
            let message = "The trace has more stacks or methods than the memory budget holds. \
                The rest are in labelled rows. Raise MemoryBudgetInMB (--budget-mb).";
            warnings.push(Warning::new("overBudget", message));
        }
        let frames = self.code.tree.resolve(&self.code.symbols);
        let wall = self.samples.wall();
        let sites = self.allocations.sites.iter();
        let allocating: Vec<_> = sites
            .map(|(site, sum)| (site.stack, sum.samples as f64))
            .collect();
        let unnamed = |samples| unnamed_methods_warning(samples, &frames);
        warnings.extend(unnamed(&wall).or_else(|| unnamed(&allocating)));
        let ticks = self.last_time.saturating_sub(self.header.sync_ticks);
        let seconds = ticks as f64 / self.header.ticks_per_second as f64;
        Trace {
            events: reader.events(),
            events_lost: reader.events_lost(),
            duration: Duration::try_from_secs_f64(seconds).unwrap_or_default(),
            warnings,
            profiler_cpu_ms: cpu.as_ref().map(|cpu| cpu.profiler_ms),
            busy: cpu.map_or_else(|| self.samples.estimate(&frames), |cpu| cpu.milliseconds),
            wall,
            frames,
            allocations: self.allocations,
            gc_pauses: self.pauses.finish(),
        }
    }
}

fn unnamed_methods_warning(samples: &[(StackId, f64)], frames: &Frames) -> Option<Warning> {
    let unnamed = samples
        .iter()
        .filter(|sampled| frames.leaf_is_unknown(sampled.0));
    let unnamed: f64 = unnamed.map(|sampled| sampled.1).sum();
    let share = unnamed / samples.iter().map(|sampled| sampled.1).sum::<f64>();
    let message = format!(
        "{:.0}% of the samples are in methods with no name. A trace names its methods at its end: \
         record it to the end, with rundown.",
        share * 100.0
    );
    (share > 0.1).then(|| Warning::new("unnamedMethods", message))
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
        if let Some(is_managed) = sample_is_managed(event) {
            let stack = self.code.tree.stack_of(event);
            if stack != StackId::EMPTY {
                self.samples.add(event.thread_id, stack, is_managed);
                if let Some(cpu) = &mut self.cpu {
                    cpu.sample(event.timestamp, event.thread_id as u32, stack, &self.code);
                }
            }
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
            let stack = self.code.tree.stack_of(event);
            self.allocations.add(sample, stack, event.stack.len());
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

/// Reads every whole block of the file.
pub(crate) fn load(path: &Path, budget: &Budget, context: &Context) -> Result<Trace> {
    context.enter(Phase::Reading);
    let failed = |error| Error::file("read", path, &error);
    let mut file = File::open(path).map_err(failed)?;
    let (mut reader, mut sink) = (Reader::new(budget), TraceReader::new(budget));
    let (mut buffer, mut total) = (vec![0; 256 << 10], 0);
    while let count @ 1.. = file.read(&mut buffer).map_err(failed)? {
        context.cancel.check()?;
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
        trace.warnings.insert(0, Warning::new("cutShort", message));
    }
    Ok(trace)
}
