//! Chromium's Trace Event Format: the call tree, as nested slices of one made-up thread.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::json;

use super::Export;

/// The format knows only time, so a sample is drawn as the millisecond that it nominally is.
const MICROSECONDS_PER_WEIGHT: u64 = 1000;

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    cat: &'a str,
    ph: char,
    ts: u64,
    pid: u32,
    tid: u32,
}

pub(super) fn write(export: &Export, output: &mut dyn Write) -> io::Result<()> {
    let title = json!({
        "name": "thread_name", "ph": "M", "pid": 1, "tid": 1, "args": { "name": export.title() },
    });
    write!(output, r#"{{"displayTimeUnit":"ms","traceEvents":[{title}"#)?;
    let mut emit = |phase, method, elapsed: u64| {
        let event = Event {
            name: &export.method(method).name,
            cat: "sample",
            ph: phase,
            ts: elapsed.saturating_mul(MICROSECONDS_PER_WEIGHT),
            pid: 1,
            tid: 1,
        };
        output.write_all(b",\n")?;
        serde_json::to_writer(&mut *output, &event).map_err(io::Error::from)
    };
    let (mut open, mut elapsed): (&[u32], u64) = (&[], 0);
    // An empty stack at the end closes what is still open.
    for (path, weight) in export.stacks.iter().chain([&(Vec::new(), 0)]) {
        let shared = open.iter().zip(path).take_while(|(a, b)| a == b).count();
        for &method in open[shared..].iter().rev() {
            emit('E', method, elapsed)?;
        }
        for &method in &path[shared..] {
            emit('B', method, elapsed)?;
        }
        (open, elapsed) = (path, elapsed + weight);
    }
    output.write_all(b"]}\n")
}
