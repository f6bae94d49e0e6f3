//! What each tool takes. The doc comments are what the agent reads.

use std::num::{NonZeroU16, NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{heap_capture::HeapCapture, type_order::TypeOrder};

pub const LONGEST_PROFILE_SECONDS: u16 = 300;
pub const LONGEST_TRACKING_SECONDS: u16 = 1800;
pub const MOST_CAPTURES: usize = 20;

fn number<const N: u32>() -> u32 {
    N
}

fn positive<const N: u16>() -> NonZeroU16 {
    const { NonZeroU16::new(N).unwrap() }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("properties" = {}))]
pub struct Nothing {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Process {
    /// The process id, from list_processes.
    pub pid: NonZeroU32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Capture {
    /// The process id, from list_processes.
    pub pid: NonZeroU32,
    /// A snapshot pauses the process for milliseconds, and a walk for seconds. auto walks only if a snapshot fails.
    #[serde(default)]
    pub heap_capture: HeapCapture,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Track {
    /// The process id, from list_processes.
    pub pid: NonZeroU32,
    /// The time between the two captures. The leak has to grow by some megabytes in it.
    #[serde(default = "positive::<60>")]
    #[schemars(range(max = LONGEST_TRACKING_SECONDS))]
    pub duration_seconds: NonZeroU16,
    /// How many suspects to list.
    #[serde(default = "positive::<5>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Summarize {
    /// A .gcdump, a Heap or Full dump, or a .nettrace that holds a heap walk.
    pub path: String,
    /// What to sort the types by. The default is their own bytes.
    pub sort: Option<TypeOrder>,
    /// A part of the names of the types to list, in any letter case.
    pub filter: Option<String>,
    /// How many types to list.
    #[serde(default = "positive::<20>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retained {
    /// A .gcdump, a Heap or Full dump, or a .nettrace that holds a heap walk.
    pub path: String,
    /// A type's name, with or without its namespace. Leave out this and address for the whole heap.
    pub r#type: Option<String>,
    /// One object's address, in hexadecimal.
    pub address: Option<String>,
    /// How many levels of the tree to list.
    #[serde(default = "positive::<3>")]
    pub depth: NonZeroU16,
    /// How many rows to list below each row, and how many types.
    #[serde(default = "positive::<5>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Analyze {
    /// A dump. A Mini or Triage one has only threads, stacks and modules.
    pub dump_path: String,
    /// One command with its arguments, as in SOS. `help` lists them.
    pub command: String,
    /// For clrstack, dso and pe: a thread's `index`, as `threads` lists it. The default is the one that crashed, or the first.
    pub thread: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Compare {
    /// The earlier .gcdump or dump.
    pub baseline_path: String,
    /// The later one, of the same program.
    pub path: String,
    /// How many types to list.
    #[serde(default = "positive::<20>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suspects {
    /// One .gcdump or dump, or several of one process, oldest first.
    #[schemars(length(min = 1, max = MOST_CAPTURES))]
    pub paths: Vec<String>,
    /// How many suspects to list.
    #[serde(default = "positive::<10>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RootPaths {
    /// A .gcdump or dump.
    pub path: String,
    /// A type's name, with or without its namespace. Give this or address.
    pub r#type: Option<String>,
    /// One object's address, in hexadecimal. Give this or type.
    pub address: Option<String>,
    /// How many paths to list.
    #[serde(default = "positive::<10>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Inspect {
    /// A Heap or Full dump. A .gcdump has no values.
    pub dump_path: String,
    /// The object's address in this dump, in hexadecimal. Give this or type.
    pub address: Option<String>,
    /// A type's full name, to inspect one live object of it. Give this or address.
    pub r#type: Option<String>,
    /// For an array: the index of the first element to list.
    #[serde(default)]
    pub start: u32,
    /// For an array: how many elements to list.
    #[serde(default = "positive::<20>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Profile {
    /// The process to sample. Give this or path.
    pub pid: Option<NonZeroU32>,
    /// A .nettrace to read. Give this or pid.
    pub path: Option<String>,
    /// How long to sample the process.
    #[serde(default = "positive::<10>")]
    #[schemars(range(max = LONGEST_PROFILE_SECONDS))]
    pub duration_seconds: NonZeroU16,
    /// Count waiting threads too, to see where time goes when the CPU is idle.
    #[serde(default)]
    pub wall: bool,
    /// Rank methods with their callees' samples, not by their own alone.
    #[serde(default)]
    pub inclusive: bool,
    /// How many methods to list.
    #[serde(default = "positive::<10>")]
    pub top: NonZeroU16,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct DuplicatedStrings {
    /// A Heap or Full dump. Give this or pid, never both.
    pub dump_path: Option<String>,
    /// A live process. Give this or dumpPath, never both.
    pub pid: Option<NonZeroU32>,
    /// With pid: snapshot, or auto, which takes a dump if a snapshot fails. A walk has no strings.
    #[serde(default)]
    pub heap_capture: HeapCapture,
    /// The fewest copies that are listed.
    #[serde(default = "number::<128>")]
    pub count_threshold: u32,
    /// The least size of all copies together that is listed, in KB.
    #[serde(default = "number::<100>", rename = "sizeThresholdKB")]
    pub size_threshold_kb: u32,
    /// How many characters of a string are shown.
    #[serde(default = "positive::<64>")]
    pub string_length_limit: NonZeroU16,
}
