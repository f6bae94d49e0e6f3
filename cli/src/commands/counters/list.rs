//! `counters list`

use clap::Args;
use serde_json::{Value, json};

use crate::{console::Console, failure::Outcome};

/// Each EventCounter of `System.Runtime`, and the first of the versions that we serve to have it.
#[rustfmt::skip]
const COUNTERS: [(&str, u32, &str); 27] = [
    ("cpu-usage", 6, "The process's share of all processors, in percent"),
    ("working-set", 6, "Resident memory, in MB"),
    ("gc-heap-size", 6, "What the GC believes to be allocated, in MB"),
    ("gc-committed", 6, "Memory that the GC has committed, in MB"),
    ("gc-fragmentation", 6, "Free space inside the heap after the last collection, in percent"),
    ("alloc-rate", 6, "Bytes allocated in the interval"),
    ("gen-0-gc-count", 6, "Collections of generation 0 in the interval"),
    ("gen-1-gc-count", 6, "Collections of generation 1 in the interval"),
    ("gen-2-gc-count", 6, "Collections of generation 2 in the interval"),
    ("gen-0-gc-budget", 8, "What may be allocated before the next collection, in MB"),
    ("gen-0-size", 6, "Bytes in generation 0 after the last collection"),
    ("gen-1-size", 6, "Bytes in generation 1 after the last collection"),
    ("gen-2-size", 6, "Bytes in generation 2 after the last collection"),
    ("loh-size", 6, "Bytes in the large object heap after the last collection"),
    ("poh-size", 6, "Bytes in the pinned object heap after the last collection"),
    ("time-in-gc", 6, "The last collection's share of the time since the one before, in percent"),
    ("total-pause-time-by-gc", 8, "Milliseconds that collections paused the process in the interval"),
    ("threadpool-thread-count", 6, "Threads in the thread pool"),
    ("threadpool-queue-length", 6, "Work items that wait for one of them"),
    ("threadpool-completed-items-count", 6, "Work items that ended in the interval"),
    ("monitor-lock-contention-count", 6, "Waits for a lock in the interval"),
    ("active-timer-count", 6, "Timers that are due to fire"),
    ("exception-count", 6, "Exceptions thrown in the interval"),
    ("assembly-count", 6, "Loaded assemblies"),
    ("methods-jitted-count", 6, "Methods compiled since the start"),
    ("il-bytes-jitted", 6, "Bytes of IL compiled since the start"),
    ("time-in-jit", 6, "Milliseconds spent compiling in the interval"),
];

#[rustfmt::skip]
const PROVIDERS: [(&str, u32, &str); 5] = [
    ("Microsoft.AspNetCore.Hosting", 6, "Requests that ASP.NET Core serves"),
    ("System.Net.Http", 6, "Requests that HttpClient sends"),
    ("System.Net.Sockets", 6, "Connections and bytes"),
    ("Microsoft.AspNetCore.Server.Kestrel", 8, "Kestrel's connections"),
    (r"Meters\System.Runtime", 9, "The runtime's figures, as OpenTelemetry names them"),
];

#[derive(Args)]
pub struct List {
    /// List only what this version of .NET has, such as 8.0 [default: all]
    #[arg(short, long, value_name = "VERSION", value_parser = major_version)]
    runtime_version: Option<u32>,
}

fn major_version(text: &str) -> Result<u32, &'static str> {
    let major = text.split('.').next().and_then(|major| major.parse().ok());
    major
        .filter(|&major| major >= 6)
        .ok_or("name .NET 6.0 or a later version")
}

impl List {
    pub fn run(self, console: &Console) -> Outcome {
        let (mut text, mut result) = (String::new(), json!({}));
        for (field, heading, rows) in [
            ("counters", "The counters of System.Runtime", &COUNTERS[..]),
            ("providers", "Other providers, for --counters", &PROVIDERS),
        ] {
            let rows =
                (rows.iter()).filter(|row| self.runtime_version.is_none_or(|it| row.1 <= it));
            text += &format!("{heading}:\n");
            text.extend(
                rows.clone()
                    .map(|(id, _, meaning)| format!("  {id:<37}{meaning}\n")),
            );
            result[field] = Value::from_iter(
                rows.map(|(id, _, meaning)| json!({ "id": id, "description": meaning })),
            );
        }
        console.print(result, &text)
    }
}
