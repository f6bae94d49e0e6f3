//! What the format has no place for. It rides as one line of JSON in the free-text collection log.
//!
//! Fields may be added, never changed: readers skip those that they do not know.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Error, ErrorKind, Result, Warning},
    heap::{Sampled, Unfinalized},
};

const MARKER: &str = "memory-introspect/";
const VERSION: &str = "1";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Extras {
    pub runtime_version: String,
    pub pause_ns: Option<u64>,
    pub warnings: Vec<Warning>,
    /// For each of the graph's types. They are the file's types 1, 2, and so on.
    pub type_ids: Vec<Option<u64>>,
    /// The graph's type for each size bucket. The buckets follow the types.
    pub bucket_types: Vec<u32>,
    /// Key and value, for the edges that come from weak tables.
    pub dependent_edges: Vec<[u32; 2]>,
    /// Node and size, for objects past the format's 31 bits, by node.
    pub large_objects: Vec<(u32, u64)>,
    /// For each of the graph's types, the fields that `edge_fields` counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Vec<String>>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub edge_fields: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unfinalized: Vec<Unfinalized>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allocations: Option<Sampled>,
}

impl Extras {
    pub fn to_log(&self) -> Result<String> {
        let json = serde_json::to_string(self).map_err(Error::internal)?;
        let intro = "The next line holds what memory-introspect knows beyond this format.";
        Ok(format!("{intro}\n{MARKER}{VERSION} {json}\n"))
    }

    /// `None` for another tool's log.
    pub fn from_log(log: &str) -> Result<Option<Self>> {
        let line = log.lines().find_map(|line| line.strip_prefix(MARKER));
        match line.and_then(|line| line.split_once(' ')) {
            None => Ok(None),
            Some((VERSION, json)) => serde_json::from_str(json)
                .map(Some)
                .map_err(|_| super::input::damaged("its collection log")),
            Some(_) => Err(Error::new(
                ErrorKind::Unsupported,
                "A later release wrote this file. Upgrade to read it.",
            )),
        }
    }
}
