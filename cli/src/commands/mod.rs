//! One file a command.

mod analyze;
mod completions;
mod counters;
mod doctor;
mod dstrings;
mod dump;
mod gcdump;
mod investigate;
mod leaks;
mod mcp;
mod memory;
mod paths;
mod retained;
pub mod router;
mod trace;

use clap::Subcommand;
use serde_json::json;

use crate::{console::Console, failure::Outcome};

#[derive(Subcommand)]
pub enum Command {
    /// List the .NET processes that can be reached
    Ps,
    /// Check whether a process can be captured, and say what to do if not
    Doctor(doctor::Doctor),
    /// Write dumps of a process, and look inside them
    #[command(subcommand)]
    Dump(dump::Dump),
    /// Watch and record EventCounters and meters
    #[command(subcommand)]
    Counters(counters::Counters),
    /// Capture, read and convert heap graphs
    #[command(subcommand)]
    Gcdump(gcdump::Gcdump),
    /// Find out why memory is high: triage, captures, root paths and a verdict, with a written summary
    Investigate(investigate::Investigate),
    /// Name what leaks: from one heap capture by its size, from several by its growth
    Leaks(leaks::Leaks),
    /// Split a process's memory into GC heap, GC free space, other native memory and files
    Memory(memory::Memory),
    /// Show what keeps a type's objects alive
    Paths(paths::Paths),
    /// Show what keeps the most alive, or what a type or an object does
    Retained(retained::Retained),
    /// List the strings that a dump or a process holds many times
    Dstrings(dstrings::Dstrings),
    /// Record and read CPU profiles and event traces
    #[command(subcommand)]
    Trace(trace::Trace),
    /// Join local tools to a runtime on TCP or a WebSocket, as on a phone or in a browser
    #[command(subcommand)]
    Router(router::Router),
    /// Serve these diagnostics to an agent, as Model Context Protocol tools over stdio
    Mcp(mcp::Mcp),
    /// Print a script that lets a shell complete commands and flags
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Ps => ps(console),
            Self::Doctor(command) => command.run(console),
            Self::Dump(command) => command.run(console),
            Self::Completions(command) => command.run(console),
            Self::Counters(command) => command.run(console),
            Self::Gcdump(command) => command.run(console),
            Self::Investigate(command) => command.run(console),
            Self::Leaks(command) => command.run(console),
            Self::Memory(command) => command.run(console),
            Self::Paths(command) => command.run(console),
            Self::Retained(command) => command.run(console),
            Self::Dstrings(command) => command.run(console),
            Self::Trace(command) => command.run(console),
            Self::Router(command) => command.run(console),
            Self::Mcp(command) => command.run(console),
        }
    }
}

fn ps(console: &Console) -> Outcome {
    console.show(console.run(&json!({ "request": "listProcesses" }), &[])?)
}
