//! `counters`, with dotnet-counters' verbs and flags.

mod list;
mod table;

use std::{
    io::{self, IsTerminal, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use clap::{Args, Subcommand, value_parser};
use memory_introspect::ErrorKind;
use serde_json::{Value, json};

use self::table::Table;
use crate::{
    console::Console,
    duration,
    failure::{Failure, Outcome},
    figures::grouped,
    output_path, replies,
    subject::Subject,
};

#[derive(Subcommand)]
pub enum Counters {
    /// Write a process's counters to a file
    Collect {
        #[command(flatten)]
        session: Session,
        /// The file's format [default: json for a FILE that ends in .json, otherwise csv]
        #[arg(long, value_parser = ["csv", "json"], ignore_case = true)]
        format: Option<String>,
        /// The file to write. The format's extension is added if it lacks it
        #[arg(short, long, value_name = "FILE", default_value = "counter")]
        output: PathBuf,
    },
    /// Show a process's counters as they change
    Monitor {
        #[command(flatten)]
        session: Session,
        /// Also show each value's change since the one before
        #[arg(long = "showDeltas")]
        show_deltas: bool,
    },
    /// List the runtime's own counters, and other well-known providers
    List(list::List),
    /// List the .NET processes that can be reached
    Ps,
}

#[derive(Args)]
pub struct Session {
    #[command(flatten)]
    subject: Subject,
    /// EventSources and meters, as Provider,Provider[name,name]. A prefix of EventCounters\ or
    /// Meters\ reads only that kind [default: System.Runtime]
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
    /// The time between values
    #[arg(long, value_name = "SECONDS", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    refresh_interval: u32,
    /// How long to run: 10s, or [[DD:]HH:]MM:SS [default: until Ctrl-C or the process exits]
    #[arg(long, value_parser = duration::parse)]
    duration: Option<Duration>,
    /// The most histograms that the process tracks, each set of tags counting as one [default: 10]
    #[arg(long = "maxHistograms", alias = "max-histograms", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_histograms: Option<u32>,
    /// The most time series that the process tracks, counted likewise [default: 1000]
    #[arg(long = "maxTimeSeries", alias = "max-time-series", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_time_series: Option<u32>,
}

impl Session {
    fn request(&self) -> Value {
        json!({
            "request": "collectCounters",
            "counters": self.counters.join(","),
            "refreshIntervalSeconds": self.refresh_interval,
            "durationMs": self.duration.map(|duration| duration.as_millis() as u64),
            "maxHistograms": self.max_histograms,
            "maxTimeSeries": self.max_time_series,
        })
    }

    fn greet(&self, console: &Console) {
        if io::stderr().is_terminal() {
            console.note("Reading counters. Press Ctrl-C to stop.");
        }
    }
}

impl Counters {
    pub fn run(self, console: &Console) -> Outcome {
        match self {
            Self::Collect {
                session,
                format,
                output,
            } => collect(&session, format, &output, console),
            Self::Monitor {
                session,
                show_deltas,
            } => monitor(&session, show_deltas, console),
            Self::List(list) => list.run(console),
            Self::Ps => super::ps(console),
        }
    }
}

fn collect(session: &Session, format: Option<String>, output: &Path, console: &Console) -> Outcome {
    let format = match format {
        Some(format) => format.to_ascii_lowercase(),
        None if output.extension().is_some_and(|it| it == "json") => "json".to_owned(),
        None => "csv".to_owned(),
    };
    let output = output_path::with_extension(output, &format);
    let path = output_path::as_text(&output)?;
    let mut request = session.request();
    (request["path"], request["format"]) = (json!(path), json!(format));
    let attachment = session.subject.attach(&mut request, None, console)?;
    session.greet(console);
    let mut recording = console.stream(&request, |_| Ok(true))?;
    attachment.finish(&mut recording, console)?;
    let values = grouped(recording.read::<replies::Counters>()?.values);
    let mut result = recording.result;
    result["path"] = json!(path);
    console.say(result, &format!("Wrote {values} values to {path}."))
}

fn monitor(session: &Session, show_deltas: bool, console: &Console) -> Outcome {
    let as_json = console.use_json_lines();
    let mut request = session.request();
    request["live"] = json!(true);
    let attachment = session.subject.attach(&mut request, None, console)?;
    session.greet(console);
    let mut table = Table::new(
        Duration::from_secs(session.refresh_interval.into()),
        show_deltas,
    );
    let mut recording = console.stream(&request, |news| {
        let text = match as_json {
            true => news.lines.iter().map(|line| format!("{line}\n")).collect(),
            false => table.update(&news)?,
        };
        match io::stdout().write_all(text.as_bytes()) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => {
                let message = format!("Cannot print the values: {error}.");
                Err(Failure::new(ErrorKind::Io, message))
            }
        }
    })?;
    attachment.finish(&mut recording, console)?;
    match as_json {
        true => console.say(recording.result, ""),
        false => Ok(()),
    }
}
