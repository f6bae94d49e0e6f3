//! Samples, the runtime's and the timer's, and the CPU readings that we put beside them. See `docs/formats.md`.

use crate::{
    error::Result,
    nettrace::{Event, EventKind, Payload, Provider, put_utf16z},
};

pub(crate) const SAMPLE_PROVIDER: &str = "Microsoft-DotNETCore-SampleProfiler";
/// The name that we give the threads which exist only to profile.
pub(crate) const PROFILER_THREAD: &str = "[profiler]";

const READING: EventKind = EventKind {
    provider: "Memory-Introspect-Cpu",
    id: 1,
    version: 1,
    name: "Reading",
};

const TIMER_READING: EventKind = EventKind {
    id: 2,
    name: "TimerReading",
    ..READING
};
const MANAGED: u8 = 2;

/// It has the form of the runtime's samples, which every reader knows.
#[cfg_attr(not(can_fork), expect(dead_code))]
pub(crate) fn timer_sample() -> (EventKind, Vec<u8>) {
    let kind = EventKind {
        provider: SAMPLE_PROVIDER,
        id: 0,
        version: 0,
        name: "",
    };
    (kind, u32::from(MANAGED).to_le_bytes().into())
}

/// One comes before the samples of a timer, and one after them.
#[derive(Clone, Copy)]
pub(crate) struct TimerReading {
    /// The CPU time that a sample stands for.
    pub period_ns: u64,
    /// What the process has used since the first, and what our own threads in it have.
    pub process_ns: u64,
    pub profiler_ns: u64,
}

impl TimerReading {
    #[cfg_attr(not(can_fork), expect(dead_code))]
    pub fn to_event(self) -> (EventKind, Vec<u8>) {
        let figures = [self.period_ns, self.process_ns, self.profiler_ns];
        (TIMER_READING, figures.map(u64::to_le_bytes).concat())
    }

    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if !TIMER_READING.is_of(event) {
            return Ok(None);
        }
        let mut payload = event.payload();
        Ok(Some(Self {
            period_ns: payload.u64()?,
            process_ns: payload.u64()?,
            profiler_ns: payload.u64()?,
        }))
    }
}

/// For a sample, whether the runtime says that the thread was in managed code.
#[inline]
pub(crate) fn sample_is_managed(event: &Event<'_>) -> Option<bool> {
    let is_sample =
        event.metadata.known == Provider::SampleProfiler && event.metadata.event_id == 0;
    is_sample.then(|| event.payload.first() == Some(&MANAGED))
}

/// The first reading of a trace only marks its start and names its threads.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Reading {
    /// In the trace's ticks.
    pub time: i64,
    /// Whether threads that are not listed used nothing.
    pub is_survey: bool,
    pub unowned_ns: u64,
    pub used_ns: Vec<(u32, u64)>,
    pub started: Vec<(u32, String)>,
    pub ended: Vec<u32>,
    /// For a core.
    pub waited_ns: Vec<(u32, u64)>,
}

impl Reading {
    pub fn to_event(&self) -> (EventKind, Vec<u8>) {
        let mut bytes = self.time.to_le_bytes().to_vec();
        bytes.push(self.is_survey.into());
        bytes.extend(self.unowned_ns.to_le_bytes());
        put_times(&mut bytes, &self.used_ns);
        bytes.extend((self.started.len() as u32).to_le_bytes());
        for (thread, name) in &self.started {
            bytes.extend(thread.to_le_bytes());
            put_utf16z(&mut bytes, name);
        }
        bytes.extend((self.ended.len() as u32).to_le_bytes());
        bytes.extend(self.ended.iter().flat_map(|thread| thread.to_le_bytes()));
        put_times(&mut bytes, &self.waited_ns);
        (READING, bytes)
    }

    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if !READING.is_of(event) {
            return Ok(None);
        }
        let payload = &mut event.payload();
        Ok(Some(Self {
            time: payload.i64()?,
            is_survey: payload.u8()? != 0,
            unowned_ns: payload.u64()?,
            used_ns: times(payload)?,
            started: list(payload, |item| Ok((item.u32()?, item.utf16z()?)))?,
            ended: list(payload, |item| item.u32())?,
            waited_ns: match payload.remaining() {
                0 => Vec::new(),
                _ => times(payload)?,
            },
        }))
    }
}

fn put_times(bytes: &mut Vec<u8>, times: &[(u32, u64)]) {
    bytes.extend((times.len() as u32).to_le_bytes());
    for (thread, time) in times {
        bytes.extend(thread.to_le_bytes());
        bytes.extend(time.to_le_bytes());
    }
}

fn times(payload: &mut Payload<'_>) -> Result<Vec<(u32, u64)>> {
    list(payload, |item| Ok((item.u32()?, item.u64()?)))
}

fn list<T>(payload: &mut Payload<'_>, item: fn(&mut Payload<'_>) -> Result<T>) -> Result<Vec<T>> {
    (0..payload.u32()?).map(|_| item(payload)).collect()
}
