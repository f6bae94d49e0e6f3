//! speedscope's own format, with one sampled profile.

use std::io::{self, Write};

use serde::Serialize;

use super::Export;
use crate::profile::{Basis, Method};

#[derive(Serialize)]
struct File<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    exporter: &'a str,
    shared: Shared<'a>,
    profiles: [Profile<'a>; 1],
}

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    file: &'a str,
}

impl<'a> From<&'a Method> for Frame<'a> {
    fn from(method: &'a Method) -> Self {
        Self {
            name: &method.name,
            file: &method.module,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "sampled", rename_all = "camelCase")]
struct Profile<'a> {
    name: &'a str,
    unit: &'a str,
    start_value: u64,
    end_value: u64,
    samples: Vec<&'a [u32]>,
    weights: Vec<u64>,
}

pub(super) fn write(export: &Export, output: &mut dyn Write) -> io::Result<()> {
    let weights: Vec<u64> = export.stacks.iter().map(|stack| stack.1).collect();
    let profile = Profile {
        name: export.title(),
        unit: match export.basis {
            Basis::Cpu => "milliseconds",
            Basis::AllocatedBytes => "bytes",
            Basis::Estimate | Basis::Wall => "none",
        },
        start_value: 0,
        end_value: weights.iter().sum(),
        samples: export.stacks.iter().map(|stack| &*stack.0).collect(),
        weights,
    };
    let file = File {
        schema: "https://www.speedscope.app/file-format-schema.json",
        exporter: concat!("memory-introspect@", env!("CARGO_PKG_VERSION")),
        shared: Shared {
            frames: export.methods.iter().map(Frame::from).collect(),
        },
        profiles: [profile],
    };
    Ok(serde_json::to_writer(output, &file)?)
}
