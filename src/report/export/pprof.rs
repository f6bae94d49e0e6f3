//! pprof's `profile.proto`, gzipped. Only the fields that we fill are declared.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use prost::Message;

use super::Export;
use crate::{heap::Sampled, profile::Basis};

const MAPPING_ID: u64 = 1;
const SAMPLES_AT_A_TIME: usize = 256;

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    kind: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// From the leaf to the root.
    #[prost(uint64, repeated, tag = "1")]
    location_ids: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Keeps pprof from looking for a binary to take names from.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping_id: u64,
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function_id: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    filename: i64,
}

impl Profile {
    fn of(kind: &str, unit: &str) -> Self {
        let mut profile = Self {
            strings: vec![String::new()],
            mappings: vec![Mapping {
                id: MAPPING_ID,
                has_functions: true,
            }],
            ..Self::default()
        };
        let sample_type = profile.value_type(kind, unit);
        profile.sample_types.push(sample_type);
        profile
    }

    fn value_type(&mut self, kind: &str, unit: &str) -> ValueType {
        let (kind, unit) = (self.add_string(kind), self.add_string(unit));
        ValueType { kind, unit }
    }

    /// Its function and its location both have its index plus one as id.
    fn add_frame(&mut self, name: &str, file: &str, line: u32) {
        let (id, line) = (self.functions.len() as u64 + 1, line.into());
        let (name, filename) = (self.add_string(name), self.add_string(file));
        self.functions.push(Function { id, name, filename });
        self.locations.push(Location {
            id,
            mapping_id: MAPPING_ID,
            lines: vec![Line {
                function_id: id,
                line,
            }],
        });
    }

    fn add_string(&mut self, text: &str) -> i64 {
        self.strings.push(text.to_owned());
        self.strings.len() as i64 - 1
    }
}

pub(super) fn write(export: &Export, output: &mut dyn Write) -> io::Result<()> {
    let mut gzip = GzEncoder::new(output, Compression::fast());
    gzip.write_all(&tables(export).encode_to_vec())?;
    let sample = |(path, weight): &(Vec<u32>, u64)| Sample {
        location_ids: path.iter().rev().map(|&at| u64::from(at) + 1).collect(),
        values: vec![*weight as i64],
    };
    // Messages that follow each other read as one, so the samples are never all copied at once.
    for stacks in export.stacks.chunks(SAMPLES_AT_A_TIME) {
        let part = Profile {
            samples: stacks.iter().map(sample).collect(),
            ..Profile::default()
        };
        gzip.write_all(&part.encode_to_vec())?;
    }
    gzip.try_finish()
}

/// Everything but the samples.
fn tables(export: &Export) -> Profile {
    let mut profile = match export.basis {
        Basis::Cpu => Profile::of("cpu", "milliseconds"),
        Basis::Estimate => Profile::of("cpu_estimate", "count"),
        Basis::AllocatedBytes => Profile::of("alloc_space", "bytes"),
        Basis::Wall => Profile::of("wall", "count"),
    };
    profile.duration_nanos = export.duration.as_nanos().try_into().unwrap_or(0);
    for method in &export.methods {
        profile.add_frame(&method.name, &method.module, 0);
    }
    profile
}

/// The live bytes that were allocated at each stack, named as in Go's heap profiles.
pub(crate) fn write_heap(
    sampled: &Sampled,
    unix_ms: Option<i64>,
    output: &mut dyn Write,
) -> io::Result<()> {
    let mut profile = Profile::of("inuse_space", "bytes");
    profile.period_type = Some(profile.value_type("space", "bytes"));
    profile.time_nanos = unix_ms.unwrap_or(0).saturating_mul(1_000_000);
    for frame in &sampled.frames {
        let file = frame.file.as_ref().unwrap_or(&frame.assembly);
        profile.add_frame(&frame.method, file, frame.line.unwrap_or(0));
    }
    for (stack, _, bytes) in sampled.by_stack(|_| true) {
        let frames = sampled.stacks[stack as usize].iter();
        profile.samples.push(Sample {
            location_ids: frames.map(|&at| u64::from(at) + 1).collect(),
            values: vec![bytes.try_into().unwrap_or(i64::MAX)],
        });
    }
    let mut gzip = GzEncoder::new(output, Compression::fast());
    gzip.write_all(&profile.encode_to_vec())?;
    gzip.try_finish()
}
