//! Traces from real runtimes, against what TraceEvent counts in them.

use std::{
    collections::BTreeMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::*;
use crate::error::ErrorKind;

/// The files under `root` whose names contain `part`.
fn files_in(root: &Path, part: &str) -> Vec<PathBuf> {
    let (mut folders, mut files) = (vec![root.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            if entry.path().is_dir() {
                folders.push(entry.path());
            } else if entry.file_name().to_string_lossy().contains(part) {
                files.push(entry.path());
            }
        }
    }
    assert!(!files.is_empty(), "no reference file is named like {part}");
    files
}

fn load(path: &Path) -> Vec<u8> {
    if path.extension().is_some_and(|extension| extension != "zip") {
        return fs::read(path).unwrap();
    }
    let mut archive = zip::ZipArchive::new(fs::File::open(path).unwrap()).unwrap();
    let mut bytes = Vec::new();
    archive
        .by_index(0)
        .unwrap()
        .read_to_end(&mut bytes)
        .unwrap();
    bytes
}

#[derive(Default)]
struct Tally {
    /// Events and payload bytes, by provider and id.
    counts: BTreeMap<(String, u64), (u64, u64)>,
    decoded: usize,
}

impl Sink for Tally {
    fn event(&mut self, event: &Event<'_>) -> Result<()> {
        let key = (
            event.metadata.provider.clone(),
            event.metadata.event_id.into(),
        );
        let (count, bytes) = self.counts.entry(key).or_default();
        *count += 1;
        *bytes += event.payload.len() as u64;
        if !event.metadata.fields.is_empty() {
            let values = event
                .values()
                .unwrap_or_else(|error| panic!("{error} {event:?}"));
            assert!(!values.is_empty(), "{event:?}");
            self.decoded += 1;
        }
        Ok(())
    }
}

fn tally(path: &Path) -> (Reader, Tally) {
    let (mut reader, mut tally) = (Reader::new(&Budget::unlimited()), Tally::default());
    for chunk in load(path).chunks(65_521) {
        reader
            .feed(chunk, &mut tally)
            .unwrap_or_else(|error| panic!("{path:?}: {error}"));
    }
    (reader, tally)
}

#[test]
fn recorded_traces_read_as_trace_event_reads_them() {
    let root = harness::recorded("");
    only_the_overflowed_one_has_lost_events(&root);
    have_the_events_that_trace_event_counts(&root);
}

#[test]
fn public_traces_read_as_trace_event_reads_them_needs_shared_data() {
    let root = harness::needs::SHARED_DATA.require().join("public");
    only_the_overflowed_one_has_lost_events(&root);
    have_the_events_that_trace_event_counts(&root);
}

fn only_the_overflowed_one_has_lost_events(root: &Path) {
    let mut decoded = 0;
    for path in files_in(root, ".nettrace") {
        let (reader, tally) = tally(&path);
        assert!(reader.ended(), "{path:?}");
        let overflowed = path.ends_with("bad-overflow-net10.nettrace");
        // TraceEvent counts the same.
        let lost = if overflowed { 22 } else { 0 };
        assert_eq!(reader.events_lost(), lost, "{path:?}");
        decoded += tally.decoded;
    }
    assert!(decoded > 0);
}

fn have_the_events_that_trace_event_counts(root: &Path) {
    for path in files_in(root, ".stats.json") {
        let stats: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let stem = path
            .file_name()
            .unwrap()
            .to_string_lossy()
            .replace(".stats.json", ".");
        let traces = files_in(root, &stem);
        let trace = traces
            .iter()
            .find(|file| file.to_string_lossy().contains(".nettrace"));
        let (reader, tally) = tally(trace.unwrap());

        let mut expected = BTreeMap::<_, (u64, u64)>::new();
        for row in stats["byEvent"].as_array().unwrap() {
            let number = |name: &str| row[name].as_u64().unwrap();
            // TraceEvent gives one kind of the GC's dynamic event an id of its own making.
            let id = match number("id") {
                65_524 => 39,
                id => id,
            };
            let key = (row["provider"].as_str().unwrap().to_owned(), id);
            let (count, bytes) = expected.entry(key).or_default();
            *count += number("count");
            *bytes += number("payloadBytes");
        }
        assert_eq!(tally.counts, expected, "{path:?}");
        assert_eq!(stats["events"], reader.events(), "{path:?}");
        assert_eq!(stats["eventsLost"], reader.events_lost(), "{path:?}");
        assert_eq!(stats["pointerSize"], reader.header().unwrap().pointer_size);
    }
}

#[test]
fn a_real_netperf_file_is_refused_by_name_needs_shared_data() {
    for path in files_in(&harness::needs::SHARED_DATA.require(), ".netperf") {
        let error = read(&load(&path)).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(".netperf"));
    }
}
