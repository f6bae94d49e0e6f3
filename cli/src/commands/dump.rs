//! `dump`, with dotnet-dump's verbs and flags.

use std::path::PathBuf;

use clap::{Args, Subcommand, value_parser};
use serde_json::json;

use crate::{
    console::Console,
    failure::Outcome,
    figures::size,
    output_path,
    replies::{OpenDump, WrittenDump},
    target::Target,
};

#[derive(Subcommand)]
pub enum Dump {
    /// Write a dump of a process
    Collect(Collect),
    /// Look inside a dump, with the commands of SOS
    Analyze(super::analyze::Analyze),
    /// List the .NET processes that can be reached
    Ps,
}

#[derive(Args)]
pub struct Collect {
    #[command(flatten)]
    target: Target,
    /// The file to write [default: core_DATE_TIME, or dump_DATE_TIME.dmp on Windows]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Full: all memory. Heap: without mapped files. Mini: stacks only. Triage: Mini, less personal data
    #[arg(long = "type", value_name = "TYPE", default_value = "Full", ignore_case = true, value_parser = ["Full", "Heap", "Mini", "Triage"])]
    dump_type: String,
    /// Log the work on the process's own console; with --verbose, in detail
    #[arg(long)]
    diag: bool,
    /// Also write the threads and their stacks to FILE.crashreport.json
    #[arg(long)]
    crashreport: bool,
    /// Write the dump even if it seems not to fit
    #[arg(long)]
    skip_space_check: bool,
    /// Give up after this many seconds without progress
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(1..))]
    timeout: u32,
    #[arg(from_global)]
    verbose: bool,
}

impl Dump {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Collect(collect) => collect.run(console),
            Self::Analyze(analyze) => analyze.run(console),
            Self::Ps => super::ps(console),
        }
    }
}

impl Collect {
    fn run(self, console: &Console) -> Outcome {
        let path = self.output.unwrap_or_else(default_name);
        let request = self.target.aim(json!({
            "request": "collectDump",
            "path": output_path::as_text(&path)?,
            "type": self.dump_type.to_lowercase(),
            "logging": self.diag,
            "verboseLogging": self.diag && self.verbose,
            "crashReport": self.crashreport,
            "skipSpaceCheck": self.skip_space_check,
            "timeoutMs": u64::from(self.timeout) * 1000,
        }))?;
        let finished = console.run(&request, &[])?;
        let WrittenDump {
            path,
            r#type,
            bytes,
            crash_report_path,
        } = finished.read()?;
        let (mut result, pause_ms) = (finished.result, finished.pause_ms.unwrap_or_default());
        result["pauseMs"] = json!(pause_ms);
        if matches!(&*r#type, "heap" | "full") {
            // Opening warns of a dump inside a GC. It fails where the runtime's DAC is not at hand.
            let opened = console.run(&json!({ "request": "openDump", "path": path }), &[]);
            let opened = opened.ok().map(|it| it.read::<OpenDump>()).transpose()?;
            result["insideGc"] = json!(opened.map(|it| it.inside_gc));
        }
        let mut line = format!(
            "Wrote {path}: a {type} dump, {}. The process was paused for {pause_ms:.0} ms.",
            size(bytes),
        );
        if let Some(report) = crash_report_path {
            line += &format!(" The crash report is {report}.");
        }
        console.say(result, &line)
    }
}

fn default_name() -> PathBuf {
    let time = output_path::timestamp();
    match cfg!(windows) {
        true => format!("dump_{time}.dmp").into(),
        false => format!("core_{time}").into(),
    }
}
