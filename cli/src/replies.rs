//! What the library's jobs report, as far as this program looks into it. The rest is passed on as JSON.
//!
//! A field that is always sent has no default, so that a wrong name is an error and not a zero.

use memory_introspect::ErrorKind;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    failure::{Failure, Outcome},
    figures::{grouped, size},
};

pub fn read<T: DeserializeOwned>(value: &Value) -> Outcome<T> {
    T::deserialize(value).map_err(unreadable)
}

pub fn unreadable(error: serde_json::Error) -> Failure {
    Failure::new(
        ErrorKind::Internal,
        format!("A report cannot be read: {error}."),
    )
}

/// Of any job.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub progress: Progress,
    pub pause_ms: Option<f64>,
    pub warnings: Vec<Warning>,
    /// Null until the job has succeeded.
    #[serde(default)]
    pub result: Value,
}

#[derive(Deserialize)]
pub struct Progress {
    pub phase: String,
    objects: u64,
    bytes: u64,
}

impl Progress {
    pub fn line(&self) -> String {
        let objects = (self.objects > 0).then(|| format!(", {} objects", grouped(self.objects)));
        let bytes = (self.bytes > 0).then(|| format!(", {}", size(self.bytes)));
        String::from_iter([self.phase.clone()].into_iter().chain(objects).chain(bytes))
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub kind: String,
    pub message: String,
}

/// Of `collectGraph` and `loadGraph`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Graph {
    pub objects: u64,
    /// A survey does not count them.
    #[serde(deserialize_with = "Option::deserialize")]
    pub references: Option<u64>,
    pub bytes: u64,
    pub native_bytes: u64,
    #[serde(deserialize_with = "Option::deserialize")]
    pub unix_ms: Option<i64>,
    /// For a file, only if it is a survey.
    pub heap_capture: Option<Method>,
    pub heap_capture_reason: Option<String>,
}

impl Graph {
    pub fn is_survey(&self) -> bool {
        self.heap_capture == Some(Method::Survey)
    }

    pub fn totals(&self) -> String {
        format!("{} objects, {}", grouped(self.objects), size(self.bytes))
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Method {
    Walk,
    Snapshot,
    Survey,
}

/// Of `loadGraph`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Loaded {
    pub is_dump: bool,
}

/// Of `retainedSizes`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cached {
    pub cached_bytes: u64,
}

/// Of `listTypes` and `reportHeap`.
#[derive(Deserialize)]
pub struct Types {
    pub types: Vec<Type>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Type {
    pub name: String,
    pub display_name: String,
}

/// Of `findLeaks`.
#[derive(Deserialize)]
pub struct Leaks {
    pub suspects: Vec<Suspect>,
}

/// Of `saveHeapPage` and `saveProfilePage`.
#[derive(Deserialize)]
pub struct Page {
    pub path: String,
}

/// Of `collectDump`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WrittenDump {
    pub path: String,
    pub r#type: String,
    pub bytes: u64,
    pub crash_report_path: Option<String>,
}

/// Of `openDump`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenDump {
    pub inside_gc: bool,
}

/// Of `dumpobj`.
#[derive(Deserialize)]
pub struct Object {
    /// Of an array or a string.
    pub length: Option<usize>,
    pub string: Option<String>,
}

/// Of `dumparray`.
#[derive(Deserialize)]
pub struct Array {
    pub elements: Vec<Value>,
}

/// Of `checkProcess`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkup {
    pub can_capture: bool,
    pub can_survey: bool,
    pub checks: Vec<Checked>,
}

#[derive(Deserialize)]
pub struct Checked {
    pub name: String,
    pub message: String,
}

/// Of `measureMemory`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Memory {
    pub pid: i32,
    pub resident_bytes: u64,
    pub gc_heap_bytes: u64,
}

/// Of any job. Only a recording has an ending.
#[derive(Deserialize)]
pub struct Recording {
    pub ending: Option<String>,
}

impl Recording {
    pub fn has_process_exited(&self) -> bool {
        self.ending.as_deref() == Some("processExited")
    }
}

/// Of `collectTrace`.
#[derive(Deserialize)]
pub struct Trace {
    pub events: u64,
    pub bytes: u64,
}

/// Of `collectCounters`.
#[derive(Deserialize)]
pub struct Counters {
    pub values: u64,
}

/// A live line of `collectCounters`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CounterValue {
    pub timestamp: String,
    pub provider: String,
    pub id: String,
    pub name: String,
    pub meter_tags: String,
    pub instrument_tags: String,
    pub tags: String,
    pub value: f64,
    pub total: Option<f64>,
}

/// A live line of `listen`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Arrival {
    pub diagnostic_port: String,
}

/// Of `drawVerdict`. What is serialized is a part of the JSON of `investigate`.
#[derive(Default, Serialize, Deserialize)]
pub struct Conclusion {
    pub verdict: String,
    cause: Option<String>,
    pub message: String,
    pub findings: Vec<Finding>,
    pub next: Vec<String>,
    #[serde(skip_serializing)]
    pub needs: Needs,
    #[serde(skip_serializing, default)]
    pub suspects: Vec<Suspect>,
    #[serde(skip_serializing)]
    pub evidence: Option<String>,
    #[serde(skip_serializing)]
    pub checks: Vec<Check>,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    kind: String,
    growth: String,
    pub message: String,
    bytes: Option<u64>,
    count: Option<u64>,
    path: Vec<String>,
    #[serde(skip_serializing)]
    outline: Vec<String>,
    pub advice: Option<String>,
    #[serde(rename = "allocationSites")]
    sites: Vec<Site>,
}

#[derive(Serialize, Deserialize)]
struct Site {
    description: String,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

#[derive(Default, Deserialize)]
pub struct Needs {
    pub capture: bool,
    pub reading: bool,
    pub dump: Option<String>,
}

#[derive(Deserialize)]
pub struct Suspect {
    #[serde(rename = "type")]
    pub type_name: String,
}

#[derive(Deserialize)]
pub struct Check {
    pub title: String,
    pub command: Vec<String>,
    pub evidence: Option<String>,
    pub error: Option<String>,
}

impl Conclusion {
    pub fn is_decided(&self) -> bool {
        self.verdict != "couldNotTell"
    }
}

impl Finding {
    pub fn sites(&self) -> impl Iterator<Item = &str> {
        self.sites.iter().map(|it| it.description.as_str())
    }

    pub fn chain(&self) -> Option<String> {
        let (last, holders) = self.outline.split_last()?;
        let counted = format!("{} x {last}", grouped(self.count?));
        Some([holders, &[counted]].concat().join(" -> "))
    }
}
