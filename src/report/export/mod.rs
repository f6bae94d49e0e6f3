//! A profile, in the formats that other viewers read.
//!
//! Stacks are summed over threads and time, so no file has a timeline.

mod chromium;
mod folded;
mod pprof;
mod speedscope;
#[cfg(test)]
mod tests;

use std::{
    io::{self, Write},
    time::Duration,
};

use serde::Deserialize;

pub(crate) use self::pprof::write_heap;
use crate::profile::{Basis, CallStacks, Method};

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Format {
    Speedscope,
    Chromium,
    Pprof,
    Folded,
}

pub(crate) struct Export {
    basis: Basis,
    duration: Duration,
    /// Only those that are on a stack.
    methods: Vec<Method>,
    /// As in `CallStacks`. Those that share callers are next to each other.
    stacks: Vec<(Vec<u32>, u64)>,
}

impl Export {
    pub fn new(basis: Basis, duration: Duration, profile: CallStacks) -> Self {
        let (mut methods, mut stacks) = (Vec::new(), profile.stacks);
        let mut renumbered = vec![None; profile.methods.len()];
        for index in stacks.iter_mut().flat_map(|stack| &mut stack.0) {
            *index = *renumbered[*index as usize].get_or_insert_with(|| {
                methods.push(profile.methods[*index as usize].clone());
                methods.len() as u32 - 1
            });
        }
        Self {
            basis,
            duration,
            methods,
            stacks,
        }
    }

    pub fn write(&self, format: Format, output: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Speedscope => speedscope::write(self, output),
            Format::Chromium => chromium::write(self, output),
            Format::Pprof => pprof::write(self, output),
            Format::Folded => folded::write(self, output),
        }
    }

    fn title(&self) -> &'static str {
        match self.basis {
            Basis::Cpu => "CPU time",
            Basis::Estimate => "Estimated CPU time, in samples",
            Basis::AllocatedBytes => "Allocated bytes",
            Basis::Wall => "Wall time of all threads, in samples",
        }
    }

    fn method(&self, index: u32) -> &Method {
        &self.methods[index as usize]
    }
}
