//! The command line. Each command turns its flags into requests, and prints what they report.

mod commands;
mod console;
mod duration;
mod failure;
#[path = "../../src/figures.rs"]
#[expect(dead_code, reason = "the library has more kinds of figure")]
mod figures;
mod heap_capture;
mod heap_source;
mod html;
mod input_path;
mod jobs;
mod launch;
mod listener;
#[cfg(test)]
mod listing;
mod output_path;
mod replies;
mod subject;
mod switches;
mod target;
mod type_order;

use std::process::ExitCode;

use clap::Parser;

use crate::{commands::Command, console::Console};

/// Heap graphs, CPU profiles and dumps of .NET processes.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 found what a --fail-on flag asked about; 2 bad usage; \
                  3 failed or could not tell."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print each phase as it starts
    #[arg(short, long, global = true)]
    verbose: bool,
}

/// Under `ulimit -v` glibc may find no room for a thread's arena, and then maps a page for each allocation.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn fit_malloc_to_address_limit() {
    // SAFETY: zeroes are a valid limit to write to, and no other thread runs yet.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0
            && limit.rlim_cur != libc::RLIM_INFINITY
        {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

fn main() -> ExitCode {
    memory_introspect::serve_as_helper();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    fit_malloc_to_address_limit();
    let arguments = commands::router::respell(std::env::args_os());
    let cli = Cli::parse_from(switches::respell(arguments));
    let console = Console::new(cli.json, cli.verbose);
    match cli.command.run(&console) {
        Ok(()) => console.exit_code(),
        Err(failure) => console.fail(&failure),
    }
}
