//! `trace collect`

use std::{path::PathBuf, time::Duration};

use clap::{Args, value_parser};
use serde_json::json;

use super::{Sampler, convert::AlsoExport};
use crate::{
    console::Console,
    duration,
    failure::Outcome,
    figures::{grouped, size},
    output_path,
    replies::Trace,
    subject::Subject,
};

#[derive(Args)]
pub struct Collect {
    #[command(flatten)]
    subject: Subject,
    /// The file to write [default: PID_DATE_TIME.nettrace]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How long to record: 10s, or [[DD:]HH:]MM:SS [default: until Ctrl-C]
    #[arg(long, value_parser = duration::parse)]
    duration: Option<Duration>,
    /// NAME[:KEYWORDS[:LEVEL[:KEY=VALUE;...]]], with commas between providers
    #[arg(long, value_name = "LIST")]
    providers: Vec<String>,
    /// Names from `trace list-profiles` [default, if no events are named: cpu-sampling,dotnet-common]
    #[arg(long, value_name = "LIST")]
    profile: Vec<String>,
    /// What takes the CPU samples [default: runtime]
    #[arg(long, ignore_case = true)]
    sampler: Option<Sampler>,
    /// The runtime's events by keyword, such as gc+exception
    #[arg(long, value_name = "NAMES")]
    clrevents: Option<String>,
    /// The level of --clrevents, by name or from 0 to 5 [default: informational]
    #[arg(long, value_name = "LEVEL")]
    clreventlevel: Option<String>,
    /// The size of the event buffer in the process [default: 1024]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u32).range(1..))]
    buffersize: Option<u32>,
    /// List the methods at the end, which names the stacks [default: true, but not for gc-collect]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", ignore_case = true,
          value_parser = clap::builder::BoolishValueParser::new())]
    rundown: Option<bool>,
    /// Stop at this provider's first event
    #[arg(long, value_name = "NAME")]
    stopping_event_provider_name: Option<String>,
    /// Stop only at an event with this name or id
    #[arg(long, value_name = "NAME")]
    stopping_event_event_name: Option<String>,
    /// Stop only at an event with these values
    #[arg(long, value_name = "FIELD:VALUE,...")]
    stopping_event_payload_filter: Option<String>,
    /// Give up after this many seconds without an answer, at the start or the end [default: 30, but no
    /// limit on the wait at a port that listens]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The most memory to use, the event buffer included [default: half of what is free]
    #[arg(long, value_name = "MB", value_parser = value_parser!(u64).range(1..))]
    budget_mb: Option<u64>,
    #[command(flatten)]
    export: AlsoExport,
}

impl Collect {
    pub fn run(self, console: &Console) -> Outcome {
        let default = format!(
            "{}_{}.nettrace",
            self.subject.label(),
            output_path::timestamp()
        );
        let output = self.output.unwrap_or(default.into());
        let path = output_path::as_text(&output)?;
        let timeout = (self.timeout).map(|seconds| Duration::from_secs(seconds.into()));
        let mut request = json!({
            "request": "collectTrace",
            "path": path,
            "durationMs": self.duration.map(|duration| duration.as_millis() as u64),
            "providers": self.providers,
            "profiles": self.profile,
            "sampler": self.sampler,
            "clrEvents": self.clrevents,
            "clrEventLevel": self.clreventlevel,
            "rundown": self.rundown,
            "stoppingEventProviderName": self.stopping_event_provider_name,
            "stoppingEventName": self.stopping_event_event_name,
            "stoppingEventPayloadFilter": self.stopping_event_payload_filter,
            "timeoutMs": timeout.map(|timeout| timeout.as_millis() as u64),
            "bufferMb": self.buffersize,
            "budgetMb": self.budget_mb,
        });
        output_path::check_writable(&output)?;
        let attachment = self.subject.attach(&mut request, timeout, console)?;
        if self.duration.is_none() {
            console.note("Press Ctrl-C to end the recording.");
        }
        let mut trace = console.run(&request, &[])?;
        attachment.finish(&mut trace, console)?;
        self.export.run(&mut trace, &output, console)?;
        let Trace { events, bytes } = trace.read()?;
        let (events, bytes) = (grouped(events), size(bytes));
        trace.result["path"] = json!(path);
        console.say(
            trace.result,
            &format!("Wrote {path}: {events} events, {bytes}."),
        )
    }
}
