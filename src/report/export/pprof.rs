//! pprof's `profile.proto`, gzipped. Only the fields that we fill are declared.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use prost::Message;

use super::Export;
use crate::profile::Basis;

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
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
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

/// Everything but the samples. A method's function and location both have its index plus one as id.
fn tables(export: &Export) -> Profile {
    let mut profile = Profile {
        strings: vec![String::new()],
        mappings: vec![Mapping {
            id: MAPPING_ID,
            has_functions: true,
        }],
        duration_nanos: export.duration.as_nanos().try_into().unwrap_or(0),
        ..Profile::default()
    };
    let (kind, unit) = match export.basis {
        Basis::Cpu => ("cpu", "milliseconds"),
        Basis::Estimate => ("cpu_estimate", "count"),
        Basis::Wall => ("wall", "count"),
    };
    let (kind, unit) = (profile.add_string(kind), profile.add_string(unit));
    profile.sample_types.push(ValueType { kind, unit });
    for (id, method) in (1..).zip(&export.methods) {
        let name = profile.add_string(&method.name);
        let filename = profile.add_string(&method.module);
        profile.functions.push(Function { id, name, filename });
        profile.locations.push(Location {
            id,
            mapping_id: MAPPING_ID,
            lines: vec![Line { function_id: id }],
        });
    }
    profile
}
