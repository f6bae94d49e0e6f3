//! Files, each taken through all that a user can ask of it.

use std::{fs, path::PathBuf, sync::Arc};

use serde_json::{Value, json};

use super::{BUDGET_MB, STORED, fair, load, run, scratch};
use crate::{
    clr::Runtime,
    context::Context,
    nettrace::{Event, Header, Reader, Sink},
    profile::counters::{CounterReader, CounterSink, MeterSession, Selection},
    report::CounterFile,
    request::{Output, columns},
    sos::Dump,
};

fn file_of(bytes: &[u8]) -> PathBuf {
    let path = scratch("input");
    fs::write(&path, bytes).unwrap();
    path
}

/// A `.nettrace`, as a heap, a profile and counters.
pub fn nettrace(bytes: &[u8]) {
    // `loadGraph` goes by content, and would look for the runtime of a dump.
    if !bytes.starts_with(b"Nettrace") {
        fair(Reader::new(&crate::budget::Budget::new(256 << 20)).feed(bytes, &mut Decoding(None)));
        return;
    }
    let path = file_of(bytes);
    if let Some(graph) = load("loadGraph", &path) {
        analyze(&graph);
    }
    if let Some(trace) = load("loadTrace", &path) {
        report(&trace, bytes.len());
    }
    count(bytes);
}

/// A `.gcdump`, loaded, analysed and saved.
pub fn gcdump(bytes: &[u8]) {
    if !bytes.starts_with(b"\x14") {
        return;
    }
    // A file ends with its length, which would refuse nearly every insertion and removal.
    let (mut bytes, trailer) = (bytes.to_vec(), bytes.len().saturating_sub(8) as u32);
    if let Some(end @ [.., 0]) = bytes[1..].last_chunk_mut::<4>() {
        *end = trailer.to_le_bytes();
    }
    if let Some(graph) = load("loadGraph", &file_of(&bytes)) {
        analyze(&graph);
    }
}

/// A core file, whose own memory stands in for the answers of the DAC.
pub fn core(bytes: &[u8]) {
    let opened = Runtime::open_without_dac(&file_of(bytes), &scratch("no-runtime"));
    let Some(runtime) = fair(opened) else {
        return;
    };
    let first = runtime.layout.segments.first();
    let first = first.map_or(0, |segment| segment.start);
    let dump = Output::json(&()).unwrap();
    let dump = Arc::new(dump.holding(Dump::new(runtime), Vec::new(), &Context::default()));
    let on_first = ["dumpobj", "dumparray", "objsize", "gcroot", "gcwhere"];
    let commands = [
        "dumpheap -live",
        "dumpheap -strings",
        "eeheap",
        "gcheapstat",
        "gchandles",
        "finalizequeue",
    ]
    .map(String::from)
    .into_iter()
    .chain(on_first.map(|command| format!("{command} {first:x}")));
    for command in commands {
        let request = json!({ "request": "analyzeDump", "command": command });
        run(with_budget(request), &[&dump]);
    }
    let strings = json!({ "request": "findDuplicateStrings", "minCount": 2, "minBytes": 0 });
    run(with_budget(strings), &[&dump]);
}

fn with_budget(mut request: Value) -> Value {
    request["budgetMb"] = BUDGET_MB.into();
    request
}

fn analyze(graph: &Arc<Output>) {
    let named = |request: &str| with_budget(json!({ "request": request }));
    run(named("retainedSizes"), &[graph]);
    run(named("reportHeap"), &[graph]);
    let paths = json!({ "request": "findPaths", "typeIndex": 0 });
    run(with_budget(paths), &[graph]);
    run(json!({ "request": "listTypes" }), &[graph]);
    for column in ["address", "size", "type", "retainedSize", "edges"] {
        columns::read(graph, column, 3, &mut [0; 256]);
    }
    let mut leaks = named("findLeaks");
    (leaks["minGrowthObjects"], leaks["minGrowthBytes"]) = (1.into(), 1.into());
    run(leaks, &[&STORED[0], graph]);
    run(named("saveHeapPage"), &[graph]);

    let path = scratch("saved");
    if run(json!({ "request": "saveGraph", "path": path }), &[graph]).is_some() {
        let again = load("loadGraph", &path).expect("what was saved opens again");
        let counts = |graph: &Output| {
            let result: Value = serde_json::from_str(graph.json.get()).unwrap();
            [result["objects"].as_u64(), result["references"].as_u64()]
        };
        assert_eq!(counts(graph), counts(&again), "saving changed the graph");
    }
}

fn report(trace: &Arc<Output>, choice: usize) {
    let wall = choice.is_multiple_of(2);
    let format = ["speedscope", "chromium", "pprof", "folded"][choice / 2 % 4];
    let path = scratch("exported");
    for request in [
        json!({ "request": "reportProfile", "wall": wall }),
        json!({ "request": "reportAllocations" }),
        json!({ "request": "reportGcPauses" }),
        json!({ "request": "saveProfilePage", "wall": !wall }),
        json!({ "request": "exportProfile", "wall": wall, "format": format, "path": path }),
    ] {
        run(request, &[trace]);
    }
}

/// In small pieces, as from a socket.
fn count(bytes: &[u8]) {
    let context = Context::default();
    let mut file = CounterFile::create(&scratch("counters"), Default::default()).unwrap();
    file.begin("app").unwrap();
    let session = MeterSession {
        id: "SHARED".into(),
        client: "client".into(),
        interval_seconds: 1,
    };
    let selection = Selection::parse("Fixture-Counters,Fixture.Meter").unwrap();
    let counters = CounterReader::new(selection, session, &mut file, &context);
    let (mut reader, mut sink) = (
        Reader::new(&crate::budget::Budget::new(256 << 20)),
        Decoding(Some(counters)),
    );
    let mut pieces = bytes.chunks(61);
    fair(pieces.try_for_each(|piece| reader.feed(piece, &mut sink)));
    sink.0.map(CounterReader::finish).map(fair);
}

/// Decodes the fields of every event, as a stopping event's filter may.
struct Decoding<'a>(Option<CounterReader<'a>>);

impl Sink for Decoding<'_> {
    fn header(&mut self, header: &Header) {
        if let Some(counters) = &mut self.0 {
            counters.header(header);
        }
    }

    fn event(&mut self, event: &Event<'_>) -> crate::error::Result<()> {
        fair(event.values());
        (self.0.as_mut()).map_or(Ok(()), |counters| counters.event(event))
    }
}
