//! The runtime's samples, and the CPU readings that we put beside them. See `docs/formats.md`.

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

/// For a sample, whether the runtime says that the thread was in managed code.
#[inline]
pub(crate) fn sample_is_managed(event: &Event<'_>) -> Option<bool> {
    const MANAGED: u8 = 2;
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
}

impl Reading {
    pub fn to_event(&self) -> (EventKind, Vec<u8>) {
        let mut bytes = self.time.to_le_bytes().to_vec();
        bytes.push(self.is_survey.into());
        bytes.extend(self.unowned_ns.to_le_bytes());
        bytes.extend((self.used_ns.len() as u32).to_le_bytes());
        for (thread, used) in &self.used_ns {
            bytes.extend(thread.to_le_bytes());
            bytes.extend(used.to_le_bytes());
        }
        bytes.extend((self.started.len() as u32).to_le_bytes());
        for (thread, name) in &self.started {
            bytes.extend(thread.to_le_bytes());
            put_utf16z(&mut bytes, name);
        }
        bytes.extend((self.ended.len() as u32).to_le_bytes());
        bytes.extend(self.ended.iter().flat_map(|thread| thread.to_le_bytes()));
        (READING, bytes)
    }

    pub fn parse(event: &Event<'_>) -> Result<Option<Self>> {
        if event.metadata.event_id != READING.id || event.metadata.provider != READING.provider {
            return Ok(None);
        }
        let payload = &mut event.payload();
        Ok(Some(Self {
            time: payload.i64()?,
            is_survey: payload.u8()? != 0,
            unowned_ns: payload.u64()?,
            used_ns: list(payload, |item| Ok((item.u32()?, item.u64()?)))?,
            started: list(payload, |item| Ok((item.u32()?, item.utf16z()?)))?,
            ended: list(payload, |item| item.u32())?,
        }))
    }
}

fn list<T>(payload: &mut Payload<'_>, item: fn(&mut Payload<'_>) -> Result<T>) -> Result<Vec<T>> {
    (0..payload.u32()?).map(|_| item(payload)).collect()
}
